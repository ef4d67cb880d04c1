"""Runs TPC-H at ten times the scale on one worker and on two, each held to one core."""

import os
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import duckdb

import tpc
from cluster import Cluster
from measure import SCALE, empty_caches, fetch, timed
from server import query


def run_all(tables: list[tpc.Table], workers: int, answers: dict[int, tpc.Rows]) -> list[float]:
    seconds = []
    # Whichever ran first would otherwise wait for the disk.
    os.sync()
    subprocess.run(["cat", *(table.file for table in tables)], stdout=subprocess.DEVNULL, check=True)
    with (
        tempfile.TemporaryDirectory(dir=tpc.CACHE.parent) as folder,
        Cluster(Path(folder), "--local-root", tpc.CACHE, workers=0) as cluster,
        cluster.connect() as connection,
    ):
        for core in sorted(os.sched_getaffinity(0))[:workers]:
            cluster.start_worker("--memory-limit", "8G", under=["taskset", "--cpu-list", str(core)])
        cluster.wait_for_workers(workers)
        cursor = connection.cursor()
        cursor.execute("SET skep.cluster.min.bytes=0")
        tpc.attach(tables, cursor)
        for number, text in tpc.queries("tpch").items():
            empty_caches(tables)
            taken, rows = timed(partial(query, cursor, tpc.for_hive(text)))
            if difference := tpc.difference(rows, answers[number]) or cluster.setbacks():
                raise SystemExit(f"Q{number}: {difference}")
            seconds.append(taken)
    return seconds


if __name__ == "__main__":
    peer = duckdb.connect()
    for table in tpc.tables("tpch", 10 * SCALE):
        peer.execute(f"CREATE VIEW {table.name} AS FROM {table.duckdb_scan}")
    answers = {number: fetch(peer, text) for number, text in tpc.queries("tpch").items()}
    peer.close()
    for kind in ("parquet", "tbl"):
        tables = tpc.tables("tpch", 10 * SCALE, kind)
        one, two = run_all(tables, 1, answers), run_all(tables, 2, answers)
        ratios = [alone / shared for alone, shared in zip(one, two, strict=True)]
        for number, (alone, shared, ratio) in enumerate(zip(one, two, ratios, strict=True), 1):
            print(f"Q{number:<3} {alone:6.2f} s {shared:6.2f} s {ratio:5.2f}x")
        print(f"{kind}: one worker {sum(one):.1f} s, two {sum(two):.1f} s, {sum(one) / sum(two):.2f}x in total")
        print(f"{kind}: {statistics.geometric_mean(ratios):.2f}x as a geometric mean")
