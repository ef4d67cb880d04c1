"""A query gives the same rows with the optimizer on and off, on one thread and several, on workers, and in DuckDB."""

import os
from collections import Counter
from random import Random

import duckdb
import pytest

from cluster import ON_SERVER, SPREAD
from random_queries import TABLES, Queries, random_rows
from server import query

QUERIES = int(os.environ.get("RANDOM_QUERIES", "150"))
# 1255 has a window over a join whose probe side holds a one-row aggregate.
ONCE_FAILED = [1255]
MODES = [ON_SERVER, ON_SERVER | {"skep.optimizer": "false"}, ON_SERVER | SPREAD, SPREAD]


@pytest.fixture(scope="module")
def engines(cluster):
    peer = duckdb.connect()
    peer.execute("SET default_null_order = 'nulls_last_on_asc_first_on_desc'")
    with cluster.connect() as connection:
        cursor = connection.cursor()
        cursor.execute("CREATE DATABASE random_queries")
        cursor.execute("USE random_queries")
        for seed, (table, stored_as) in enumerate(zip(TABLES, ["TEXTFILE", "ORC", "PARQUET"], strict=True)):
            cursor.execute(f"CREATE TABLE {table} (a INT, b INT) PARTITIONED BY (p INT) STORED AS {stored_as}")
            peer.execute(f"CREATE TABLE {table} (a INT, b INT, p INT)")
            for engine in (cursor, peer):
                engine.execute(f"INSERT INTO {table} VALUES {random_rows(Random(seed))}")
    connections = [cluster.connect(database="random_queries", configuration=mode) for mode in MODES]
    yield [connection.cursor() for connection in connections], peer
    for connection in connections:
        connection.close()


@pytest.mark.parametrize("seed", sorted({*range(QUERIES), *ONCE_FAILED}))
def test_same_rows(cluster, engines, seed):
    setbacks = cluster.setbacks()
    cursors, peer = engines
    sql = Queries(seed).query(2, [])
    expected = Counter(peer.execute(sql).fetchall())
    for mode, cursor in zip(MODES, cursors, strict=True):
        assert Counter(query(cursor, sql)) == expected, f"{mode}: {sql}"
    assert cluster.setbacks() == setbacks, sql
