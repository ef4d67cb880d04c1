"""Starts a real skep server for a test or a benchmark."""

import os
from pathlib import Path
from typing import Any

from pyhive import hive

import skep

HOST = skep.Server.host
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", Path.home() / ".cache/skep/target"))
SKEP = Path(os.environ.get("SKEP_BIN", TARGET / "debug/skep")).absolute()
SKEPLINE = SKEP.with_name("skepline")


class Server(skep.Server):
    """The wheel's helper, on the binary under test and with the SKEP_* variables that a test sets."""

    def __init__(self, folder: Path, *flags: str | Path) -> None:
        super().__init__(*flags, folder=folder, binary=SKEP, env=os.environ)

    def connect(self, **options: Any) -> hive.Connection:
        return super().connect(**{"username": "tester", **options})

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)


def cpu_seconds(pid: int) -> float:
    """What a process has used so far. Linux only."""
    ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def query(cursor: hive.Cursor, sql: str) -> list[tuple[Any, ...]]:
    """The statement's rows; none if it has no result set."""
    cursor.execute(sql)
    return list(cursor.fetchall()) if cursor.description else []
