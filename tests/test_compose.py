"""The compose cluster, from the host. `scripts/test-cluster` runs this, and `scripts/test` leaves it out."""

import pytest
import requests
from pyhive import hive
from TCLIService.ttypes import TOperationState

from cluster import size_that_lasts
from compose import DOCKER, Compose, build_images, docker
from programs import beeline
from server import HOST, query
from wire import eventually, numbers

pytestmark = [pytest.mark.docker, pytest.mark.timeout(900)]

ROWS = 400_000
# About 90 MB of text, which is enough to go to the workers.
FILL = f"""CREATE TABLE source AS SELECT a.i * 1000 + b.i AS i, repeat('x', 220) AS text
FROM {numbers(ROWS // 1000)} a CROSS JOIN {numbers(1000)} b"""


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    build_images(tmp_path_factory.mktemp("context"))
    folder = tmp_path_factory.mktemp("local")
    folder.chmod(0o755)
    (folder / "pets.txt").write_text("1,cat\n2,dog\n")
    return folder


@pytest.fixture(params=[[], ["--env-file", DOCKER / "s3.env"]], ids=["volume", "s3"])
def compose(request, local):
    compose = Compose(local, *request.param)
    try:
        compose("up", "--wait")
        yield compose
    finally:
        print(compose("logs", "--tail", "12"))
        compose("down", "--volumes", "--timeout", "0")


def connect(compose):
    return hive.connect(HOST, compose.port, username="tester").cursor()


def joined(compose):
    return len(requests.get(f"{compose.web}/api/queries").json()["workers"]) - 1


def overwrite(offset, repeats):
    return f"INSERT OVERWRITE TABLE target SELECT i + {offset}, md5(repeat(text, {repeats})) FROM source"


def begin(cursor, sql):
    cursor.execute(sql, async_=True)
    eventually(lambda: cursor.poll().progressUpdateResponse.progressedPercentage > 0)


def finished(cursor):
    eventually(lambda: cursor.poll().operationState != TOperationState.RUNNING_STATE, 300)
    assert cursor.poll().operationState == TOperationState.FINISHED_STATE, cursor.poll().errorMessage
    return "\n".join(cursor.fetch_logs())


def holds(cursor, offset):
    totals = query(cursor, "SELECT count(*), count(DISTINCT i), min(i), max(i) FROM target")
    return totals == [(ROWS, ROWS, offset, offset + ROWS - 1)]


def test_the_cluster_comes_up_and_keeps_its_rows(compose, tmp_path):
    assert joined(compose) == 2 and compose.published() == {HOST}
    assert compose("exec", "-T", "skep", "id", "-u").strip() == "10000"
    script = """CREATE TABLE pets (id INT, kind STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',';
    LOAD DATA LOCAL INPATH '/local/pets.txt' INTO TABLE pets; SELECT kind FROM pets WHERE id = 2;"""
    (tmp_path / "pets.hql").write_text(script + "\n")
    assert "| dog " in beeline(f"jdbc:hive2://{HOST}:{compose.port}/", tmp_path, "-f", tmp_path / "pets.hql").stdout
    cursor = connect(compose)
    assert query(cursor, "SELECT count(*) FROM pets") == [(2,)]
    assert query(cursor, "SELECT DISTINCT input__file__name LIKE 's3://%' FROM pets") == [
        ("--env-file" in compose.command,)
    ]
    cursor.execute(FILL)
    cursor.execute("CREATE TABLE target (i INT, digest STRING) STORED AS ORC")
    assert query(cursor, "EXPLAIN SELECT max(i) FROM source")[0] == ("Runs on 2 worker(s)",)
    repeats = size_that_lasts(3, lambda repeats: cursor.execute(overwrite(0, repeats)))

    killed, _ = compose.containers("worker")
    begin(cursor, overwrite(1, repeats))
    docker("kill", killed)
    assert "stopped answering" in finished(cursor) and holds(cursor, 1)

    compose("up", "--wait", "--scale", "worker=3")
    assert joined(compose) == 3
    cut_off = next(worker for worker in compose.containers("worker") if worker != killed)
    begin(cursor, overwrite(2, repeats))
    docker("network", "disconnect", compose.network, cut_off)
    assert "stopped answering" in finished(cursor) and holds(cursor, 2)
    docker("network", "connect", compose.network, cut_off)
    eventually(lambda: joined(compose) == 3)

    (server,) = compose.containers("skep")
    begin(cursor, overwrite(3, 10 * repeats))
    docker("kill", server)
    compose("up", "--wait", "--scale", "worker=3")
    eventually(lambda: joined(compose) == 3)
    cursor = connect(compose)
    assert holds(cursor, 2)
    cursor.execute(overwrite(4, 1))
    assert "WARN" not in finished(cursor)

    compose("down")
    compose("up", "--wait")
    assert holds(connect(compose), 4)
