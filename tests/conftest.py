import re
import shutil

import pytest

from cluster import EVERYTHING, Cluster
from seaweed import KEYS, Seaweed
from server import Server
from terminal import Terminal


def pytest_addoption(parser):
    parser.addoption("--refresh", action="store_true", help="rewrite the expectations in tests/sql that do not hold")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for every test that needs no flags of its own."""
    with Server(tmp_path_factory.mktemp("server"), "--allow-transform") as server:
        yield server


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    """One S3 server. From its first use on, the programs that tests start have its keys."""
    with Seaweed(tmp_path_factory.mktemp("seaweed")) as seaweed, pytest.MonkeyPatch.context() as patch:
        patch.delenv("AWS_SESSION_TOKEN", raising=False)
        for name, value in KEYS.items():
            patch.setenv(name, value)
        yield seaweed


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One server with two workers, which run every statement that they can."""
    with Cluster(tmp_path_factory.mktemp("cluster"), *EVERYTHING) as cluster:
        yield cluster


@pytest.fixture
def database(server, request):
    """The name of a new database, which is the test's own."""
    name = re.sub(r"\W+", "_", f"{request.path.stem}_{request.node.name}").strip("_").lower()
    with server.connect() as connection:
        connection.cursor().execute(f"CREATE DATABASE {name}")
    return name


@pytest.fixture
def cursor(server, database):
    with server.connect(database=database) as connection:
        yield connection.cursor()


@pytest.fixture
def terminal(tmp_path_factory):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    terminal = Terminal(tmp_path_factory.mktemp("home"))
    yield terminal
    terminal.tmux("kill-server")
