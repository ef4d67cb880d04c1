"""The fixtures that pytest finds once the wheel is installed."""

from collections.abc import Iterator
from typing import Any

import pytest

from skep import Server


@pytest.fixture
def skep_server() -> Iterator[Server]:
    """An empty Hive that is this test's own."""
    with Server() as server:
        yield server


@pytest.fixture
def skep_cursor(skep_server: Server) -> Iterator[Any]:
    """A PyHive cursor on `skep_server`."""
    with skep_server.connect() as connection:
        yield connection.cursor()
