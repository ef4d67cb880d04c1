"""LIMIT only cuts rows. DataFusion pushes it down, where it must not change what a window or a group sees."""

from collections import Counter
from itertools import product

import pytest

from server import query

SOURCES = [
    "SELECT k, v FROM t",
    "SELECT k, k AS v FROM t GROUP BY k",
    "SELECT max(k) AS k, v FROM t GROUP BY v",
    "SELECT x.k, y.v FROM t x LEFT JOIN t y ON x.k = y.k + 1",
]
AHEAD = "(ORDER BY k ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING)"
VALUES = [
    "count(*) OVER ()",
    "ntile(3) OVER (ORDER BY k)",
    "lead(v) IGNORE NULLS OVER (ORDER BY k ROWS UNBOUNDED PRECEDING)",
    "lead(v, 2) OVER (ORDER BY k) + row_number() OVER (ORDER BY k DESC)",
    f"sum(sum(k) OVER {AHEAD}) OVER {AHEAD}",
    "sum(k) OVER (ORDER BY k ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING)",
    "sum(k) OVER (ORDER BY k ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)",
    "sum(k) OVER (ORDER BY k RANGE BETWEEN CURRENT ROW AND 4 FOLLOWING)",
    "count(*) OVER (ORDER BY k DIV 5)",
    "count(*) OVER (PARTITION BY k % 2 ORDER BY k DESC ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING)",
]


@pytest.mark.parametrize("parallel_bytes", [0, 1 << 20])
def test_a_limit_changes_no_row(cursor, parallel_bytes):
    cursor.execute(f"SET skep.parallel.min.bytes={parallel_bytes}")
    cursor.execute("CREATE TABLE t (k INT, v INT)")
    for rows in ("(1, 7), (9, 2), (3, NULL), (7, 3), (5, NULL)", "(8, 5), (2, NULL), (6, 1), (4, NULL), (10, 4)"):
        cursor.execute(f"INSERT INTO t VALUES {rows}")
    for source, value in product(SOURCES, VALUES):
        sql = f"SELECT k, {value} FROM ({source}) s"
        rows = sorted(query(cursor, sql))
        assert query(cursor, f"{sql} ORDER BY k LIMIT 2") == rows[:2], sql
        some = Counter(query(cursor, f"{sql} LIMIT 2"))
        assert some.total() == 2 and some <= Counter(rows), sql


def test_a_huge_limit_takes_no_memory(cursor):
    sql = "SELECT k FROM (VALUES ('b' AS k), ('a'), ('b')) t GROUP BY k ORDER BY k LIMIT 4000000000000"
    assert query(cursor, sql) == [("a",), ("b",)]
