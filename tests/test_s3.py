"""What S3 lacks or does its own way, against a real server. test_stores.py runs the statements."""

import os
import subprocess
import time
import uuid
from itertools import count

import pytest
from pyhive import hive

from programs import run, skep
from s3_relay import Relay
from seaweed import KEYS, READ_ONLY_KEYS
from server import SKEP, Server, query


@pytest.fixture
def prefix():
    return uuid.uuid4().hex


@pytest.fixture
def flags(seaweed, prefix):
    return ["--default-fs", f"s3://{seaweed.bucket}/{prefix}", "--s3-endpoint", seaweed.endpoint]


@pytest.fixture
def server(flags, tmp_path):
    with Server(tmp_path, *flags, "--allow-transform") as server:
        yield server


@pytest.fixture
def cursor(server):
    with server.connect() as connection:
        yield connection.cursor()


@pytest.fixture
def relay(seaweed, server, flags):
    """Its `sql` starts `skep sql` beside the server, with all requests going through the relay."""
    with Relay(seaweed.port) as relay:
        relay.sql = [SKEP, "sql", "--data-dir", server.data, *flags[:-1], relay.endpoint, "-e"]
        yield relay


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO t VALUES (3, 1)",
        "INSERT OVERWRITE TABLE t VALUES (3, 1), (4, 2)",
        "UPDATE t SET n = n + 1",
        "ALTER TABLE t RENAME TO u",
        "ALTER TABLE t DROP PARTITION (p = 1) PURGE",
    ],
    ids=["insert", "overwrite", "update", "rename", "purge"],
)
def test_a_kill_after_any_request_leaves_the_old_or_the_new(seaweed, prefix, server, cursor, flags, relay, statement):
    def reset():
        for table in "tu":
            cursor.execute(f"DROP TABLE IF EXISTS {table} PURGE")
        cursor.execute("CREATE TABLE t PARTITIONED BY (p) AS SELECT 1 AS n, 1 AS p UNION ALL SELECT 2, 2")

    def state():
        rows = {name: sorted(query(cursor, f"SELECT * FROM {name}")) for (name,) in query(cursor, "SHOW TABLES")}
        return rows, query(cursor, "dfs -ls -R -C /user/hive/warehouse")

    def kill_after(changes):
        """The kind of the last request, or None if the statement made fewer."""
        kinds = []

        def after(request):
            kinds.extend({request.kind} - {"list", "read"})
            if len(kinds) == changes:
                victim.kill()
                relay.is_open = False
            return relay.is_open

        relay.after, relay.is_open = after, True
        victim = subprocess.Popen([*relay.sql, statement])
        return kinds[-1] if victim.wait() else None

    reset()
    old = state()
    cursor.execute(statement)
    new = state()
    outcomes = set()
    for changes in count(1):
        if state() != old:
            reset()
        if not (kind := kill_after(changes)):
            break
        assert state() in (old, new), f"after change {changes}, a {kind}"
        outcomes.add((kind, state() == new))
    assert state() == new
    assert {("write", False), ("delete" if "PURGE" in statement else "copy", True)} <= outcomes
    # The next process sweeps up.
    skep("sql", "--data-dir", server.data, *flags, "-e", "SELECT 1")
    assert not [key for key in seaweed.keys(f"{prefix}/user/hive/") if key.startswith(".skep-staging")]


def test_a_commit_that_the_store_cuts_off_is_finished_later(cursor, relay):
    cursor.execute("CREATE TABLE t AS SELECT 1 AS n")

    def after(request):
        relay.is_open = request.kind != "copy"
        return relay.is_open

    relay.after = after
    assert "is committed" in run(*relay.sql, "INSERT OVERWRITE TABLE t VALUES (2)", status=1).stderr
    assert query(cursor, "SELECT n FROM t") == [(2,)]
    assert query(cursor, "dfs -cat /user/hive/.Trash/*/t/*") == [("1",)]


@pytest.mark.parametrize("stored_as", ["ORC", "PARQUET"])
def test_one_column_is_read_without_the_others(cursor, relay, stored_as):
    rows = "SELECT n, concat(n, space(5000)) AS text FROM (SELECT posexplode(split(space(999), ' ')) AS (n, x)) s"
    plain = "TBLPROPERTIES ('orc.compress' = 'NONE', 'parquet.compression' = 'NONE')"
    cursor.execute(f"CREATE TABLE t STORED AS {stored_as} {plain} AS {rows}")
    assert run(*relay.sql, "SELECT max(n + 1) FROM t").stdout == "1000\n"
    ((usage,),) = query(cursor, "dfs -du -s /user/hive/warehouse/t")
    reads = [request.answer_bytes for request in relay.requests if request.kind == "read"]
    assert len(reads) <= 8 and sum(reads) < int(usage.split()[0]) / 3


def test_keys_of_other_programs_are_read_and_ours_are_plain(seaweed, prefix, cursor):
    for key, contents in {"": b"", "p=a%2Fb/part": b"1\n", "p=empty/": b"", "p=c/_SUCCESS": b""}.items():
        seaweed.put(f"{prefix}/theirs/{key}", contents)
    cursor.execute(f"CREATE TABLE t (n INT) PARTITIONED BY (p STRING) LOCATION 's3a://lake/{prefix}/theirs/'")
    cursor.execute("MSCK REPAIR TABLE t")
    assert query(cursor, "SHOW PARTITIONS t") == [("p=a%2Fb",), ("p=c",), ("p=empty",)]
    cursor.execute("INSERT INTO t SELECT n + 1, concat(p, '%') FROM t")
    assert seaweed.get(f"{prefix}/theirs/p=a%2Fb%25/000000_0") == b"2\n"
    cursor.execute("DROP TABLE t PURGE")
    assert seaweed.keys(f"{prefix}/theirs") == []


def test_a_folder_whose_keys_cannot_all_move_is_refused_whole(seaweed, prefix, cursor):
    cursor.execute("CREATE TABLE t AS SELECT 1 AS n")
    seaweed.put(f"{prefix}/user/hive/warehouse/t/{'/'.join(['_' * 190] * 5)}", b"")
    with pytest.raises(hive.Error, match="too long for S3"):
        cursor.execute("DROP TABLE t")
    assert query(cursor, "SELECT n FROM t") == [(1,)]
    cursor.execute("DROP TABLE t PURGE")


def test_a_name_keeps_the_spaces_at_its_ends(seaweed, prefix, cursor):
    cursor.execute("CREATE TABLE t (n INT)")
    seaweed.put(f"{prefix}/user/hive/warehouse/t/ a ", b"1\n")
    cursor.execute("ALTER TABLE t RENAME TO u")
    assert query(cursor, "SELECT n FROM u") == [(1,)]


def test_purged_files_go_once_their_last_reader_has(seaweed, prefix, server, cursor):
    cursor.execute(
        "CREATE TABLE t AS SELECT concat(x, space(1000)) FROM (SELECT explode(split(space(39999), ' ')) x) s"
    )
    cursor.execute("SELECT * FROM t")
    with server.connect() as other:
        other.cursor().execute("DROP TABLE t PURGE")
    assert any(".skep-staging" in key for key in seaweed.keys(prefix))
    assert len(cursor.fetchall()) == 40_000
    cursor.execute("SELECT 1")
    while any(".skep-staging" in key or "/t/" in key for key in seaweed.keys(prefix)):
        time.sleep(0.05)


def test_the_trash_expires(seaweed, prefix, server, cursor, flags):
    for name in ("old", "recent"):
        cursor.execute(f"CREATE TABLE {name} AS SELECT 1")
        cursor.execute(f"DROP TABLE {name}")
        if name == "old":
            (note,) = (server.data / "trash").iterdir()
            note.rename(note.with_name(f"2020{note.name[4:]}"))
    # A process that starts spends only a second on it.
    while any((server.data / "trash").glob("2020*")):
        skep("sql", "--data-dir", server.data, *flags, "-e", "SELECT 1")
    listing = query(cursor, "dfs -ls -C /user/hive/.Trash/*")
    assert [os.path.basename(path) for (path,) in listing] == ["recent"]


def test_no_statement_widens_what_is_reachable(seaweed, cursor, relay):
    settings = f"SET fs.defaultFS=s3://other; SET fs.s3a.endpoint={seaweed.endpoint}/elsewhere;"
    for statement in [
        "CREATE EXTERNAL TABLE t (n INT) LOCATION 's3://other/t'",
        "CREATE DATABASE d LOCATION 's3a://lake/beside'",
        "INSERT OVERWRITE DIRECTORY '/../beside' SELECT 1",
        "IMPORT FROM 's3://lake'",
        "ADD FILE s3://other/f",
        "dfs -ls s3://lake/*",
        "CREATE TABLE t STORED AS AVRO TBLPROPERTIES ('avro.schema.url' = 's3://other/t.avsc')",
    ]:
        refusal = run(*relay.sql, settings + statement, status=64).stderr
        assert "--file-system" in refusal or "climbs out" in refusal
    assert relay.requests == []
    with pytest.raises(hive.Error, match="cannot hold keys") as refusal:
        cursor.execute("dfs -ls s3a://id:hidden-word@lake/t")
    assert "hidden-word" not in str(refusal.value)


def test_keys_that_may_not_write_read_and_change_nothing(server, cursor, flags):
    cursor.execute("CREATE TABLE t AS SELECT 1 AS n")
    sql = [SKEP, "sql", "--data-dir", server.data, *flags, "-e"]
    for statement in ["DROP TABLE t", "INSERT INTO t VALUES (2)", "CREATE TABLE u (n INT)"]:
        assert "AccessDenied" in run(*sql, statement, env=READ_ONLY_KEYS, status=1).stderr
    assert run(*sql, "SHOW TABLES; SELECT n FROM t", env=READ_ONLY_KEYS).stdout == "t\n1\n"


def test_a_public_bucket_is_read_unsigned(server, cursor, flags):
    cursor.execute("CREATE TABLE t AS SELECT 1 AS n")
    unsigned = {"AWS_SKIP_SIGNATURE": "true", "AWS_SECRET_ACCESS_KEY": "would-be-refused"}
    assert run(SKEP, "sql", "--data-dir", server.data, *flags, "-e", "SELECT n FROM t", env=unsigned).stdout == "1\n"


def test_keys_stay_secret(server, cursor, flags):
    cursor.execute("CREATE TABLE t AS SELECT 1 AS n")
    seen = str(query(cursor, "SELECT TRANSFORM(n) USING 'env' FROM t") + query(cursor, "SET env:AWS_SECRET_ACCESS_KEY"))
    wrong = {"AWS_SECRET_ACCESS_KEY": "a-wrong-secret", "AWS_SESSION_TOKEN": "a-wrong-token"}
    command = [SKEP, "sql", "--data-dir", server.data, *flags, "-e", "SELECT * FROM t"]
    seen += run(*command, env=wrong | {"SKEP_LOG": "trace"}, status=1).stderr
    assert "PATH=" in seen and "Cannot list s3://" in seen
    assert not [secret for secret in [*KEYS.values(), *wrong.values()] if secret in seen]


@pytest.mark.parametrize("uri", ["lake", "gs://lake", "s3:///data", "s3://lake/../x", "hdfs://skep", "/data"])
def test_a_bad_file_system_is_refused_at_the_start(flags, tmp_path, uri):
    refusal = skep("sql", "--data-dir", tmp_path / "d", *flags, "--file-system", uri, "-e", "SELECT 1", status=1)
    assert "s3://BUCKET" in refusal.stderr and not (tmp_path / "d").exists()
