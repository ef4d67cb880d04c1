"""Every TPC-H and TPC-DS query gives DuckDB's rows, on the server and on workers. `bench/` checks larger scales."""

import pytest

import tpc
from cluster import EVERYTHING, ON_SERVER, SPREAD, Cluster
from server import query

SCALE = 0.02


def engines_for(suite, folder):
    tables = tpc.tables(suite, SCALE)
    with (
        Cluster(folder, "--local-root", tpc.CACHE, *EVERYTHING) as cluster,
        cluster.connect(configuration=ON_SERVER) as alone,
        cluster.connect(configuration=SPREAD) as spread,
    ):
        peer = tpc.attach(tables, alone.cursor())
        # Workers share a table by its files.
        cursor = spread.cursor()
        cursor.execute("CREATE DATABASE spread")
        cursor.execute("USE spread")
        for table in tables:
            buckets = f"CLUSTERED BY ({next(iter(table.columns))}) INTO 3 BUCKETS"
            cursor.execute(f"CREATE TABLE {table.name} ({table.hive_columns}) {buckets} STORED AS PARQUET")
            cursor.execute(f"INSERT INTO {table.name} SELECT * FROM default.{table.name}")
        yield cluster, [alone.cursor(), cursor], peer, tpc.queries(suite)


@pytest.fixture(scope="module")
def tpch(tmp_path_factory):
    yield from engines_for("tpch", tmp_path_factory.mktemp("tpch"))


@pytest.fixture(scope="module")
def tpcds(tmp_path_factory):
    yield from engines_for("tpcds", tmp_path_factory.mktemp("tpcds"))


@pytest.mark.parametrize(
    ("suite", "number"), [("tpch", number) for number in range(1, 23)] + [("tpcds", number) for number in range(1, 100)]
)
def test_query(request, suite, number):
    cluster, cursors, peer, queries = request.getfixturevalue(suite)
    expected, setbacks = peer.sql(queries[number]).fetchall(), cluster.setbacks()
    for cursor in cursors:
        assert tpc.difference(query(cursor, tpc.for_hive(queries[number])), expected) is None
    assert cluster.setbacks() == setbacks
