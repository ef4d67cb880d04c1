"""A real server with real workers, all on loopback."""

import re
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import requests

from server import SKEP, Server
from wire import eventually

EVERYTHING = ["--cluster-min-bytes", "0"]
# With this too, a scan is shared out however small it is.
SPREAD = {"skep.parallel.min.bytes": "0"}
ON_SERVER = {"skep.cluster.min.bytes": str(2**60)}


class Cluster(Server):
    def __init__(self, folder: Path, *flags: str | Path, workers: int = 2, worker_flags: Sequence[str] = ()) -> None:
        super().__init__(folder, "--cluster", "--log", "warn,skep_planner=info", *flags)
        self.address = re.findall(r"--server (\S+)", self.log.read_text())[0]
        self.worker_log = folder / "workers.log"
        self.workers: list[subprocess.Popen[bytes]] = []
        for _ in range(workers):
            self.start_worker(*worker_flags)
        self.wait_for_workers(workers)

    def start_worker(self, *flags: str | Path, under: Sequence[str] = ()) -> subprocess.Popen[bytes]:
        command = [*under, SKEP, "worker", "--server", self.address, *flags]
        command += [] if "--data-dir" in flags else ["--data-dir", self.data]
        with self.worker_log.open("a") as log:
            self.workers.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log))
        return self.workers[-1]

    def members(self) -> list[dict[str, Any]]:
        """The workers as the web pages list them."""
        return list(requests.get(f"{self.web}/api/queries").json()["workers"][1:])

    def wait_for_workers(self, count: int) -> None:
        eventually(lambda: len(self.members()) == count)

    def setbacks(self) -> list[str]:
        """The lines of the log that tell of a statement which the workers could not run, or not at the first try."""
        return re.findall(r".*(?:stays on the server|started again).*", self.log.read_text())

    def close(self) -> None:
        for worker in self.workers:
            worker.kill()
            worker.wait()
        super().close()


def size_that_lasts(seconds: float, work: Callable[[int], object]) -> int:
    """Tries ever larger work until there is time to harm it, whichever the build."""
    size = 1
    while True:
        start = time.monotonic()
        work(size)
        if time.monotonic() - start > seconds:
            return size
        size *= 3
