"""A data folder that a released skep wrote opens whole. `made_by.sql` in each folder of `data/` says what it holds."""

import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from server import Server, query


@pytest.fixture(scope="module")
def cursor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    data = shutil.copytree(Path(__file__).parent / "data/format_1", folder / "data")
    with closing(sqlite3.connect(data / "metastore.db")) as metastore:
        metastore.executescript((data / "metastore.sql").read_text(encoding="utf-8"))
    with Server(folder) as server, server.connect(database="shop") as connection:
        yield connection.cursor()


def shown(cursor, sql):
    """The result as one line of words."""
    return " ".join(word for row in query(cursor, sql) for value in row for word in str(value or "").split())


def test_rows(cursor):
    people = [(1, "Ann", '{"a":[1,2]}', Decimal("9.25")), (2, "蜂", '{"b":[3]}', None)]
    assert query(cursor, "SELECT * FROM people ORDER BY id") == people
    assert query(cursor, "SELECT id, CAST(seen AS STRING), day FROM visits ORDER BY id, seen") == [
        (1, "2024-05-01 10:00:00.123456789", "2024/05"),
        (2, "2024-06-01 00:00:00", "2024/06"),
        (2, None, "__HIVE_DEFAULT_PARTITION__"),
    ]
    assert shown(cursor, "SELECT id FROM bucketed TABLESAMPLE (BUCKET 1 OUT OF 2) ORDER BY id") == "2 3"
    assert shown(cursor, "SELECT * FROM outside") == "kept elsewhere"
    assert shown(cursor, "SELECT * FROM visitors WHERE day LIKE '2%' ORDER BY day") == "Ann 2024/05 蜂 2024/06"
    assert shown(cursor, "SELECT * FROM total") == "2"


@pytest.mark.parametrize(
    ("sql", "parts"),
    [
        ("DESCRIBE DATABASE EXTENDED shop", ["商店", "ann", "team=bees"]),
        ("DESCRIBE FORMATTED people", ["varchar(20) in full", "who buys", "kept yes", "numRows 2", "people_key"]),
        ("DESCRIBE FORMATTED people score", ["min 9.25", "num_nulls 1"]),
        ("DESCRIBE FORMATTED visits PARTITION (day = '2024/05')", ["ParquetHiveSerDe", "numRows 1"]),
        ("SHOW CREATE TABLE bucketed", ["`id` DESC", "INTO 2 BUCKETS"]),
        ("SHOW CREATE TABLE outside", ["EXTERNAL", "/data/outside"]),
        ("SHOW MATERIALIZED VIEWS", ["total"]),
    ],
)
def test_definitions_and_statistics(cursor, sql, parts):
    text = shown(cursor, sql)
    assert [part for part in parts if part not in text] == [], text


def test_the_unfinished_commit_is_finished_and_changes_go_on(cursor):
    assert shown(cursor, "SELECT * FROM stock ORDER BY shelf") == "new a 1 new b 2 new c 3"
    cursor.execute("UPDATE stock SET item = 'newer' WHERE shelf = 2")
    cursor.execute("ALTER TABLE stock RENAME TO store")
    assert shown(cursor, "SELECT item FROM store ORDER BY shelf") == "new a newer new c"
    with pytest.raises(Exception, match="NOT NULL"):
        cursor.execute("INSERT INTO people (id) VALUES (3)")
