"""A throwaway Hive for tests and scripts. Start with `Server`."""

import atexit
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import Any, Self

__all__ = ["Server", "installed_binary"]

_START_SECONDS = 60


def installed_binary() -> Path:
    """The `skep` that came in this wheel, whether or not it is on the PATH."""
    recorded = [Path(str(file.locate())) for file in metadata.files("skep") or () if file.name == "skep"]
    # pip install --target puts it there, and records another place.
    for path in [*recorded, Path(__file__).parent.parent / "bin/skep"]:
        if path.is_file():
            return path.resolve()
    raise FileNotFoundError("the skep package has lost its binary: install the wheel again")


class Server:
    """`skep serve` on free ports of loopback. It takes connections as soon as the constructor returns.

    `flags` go to the command. Without `folder`, the data is temporary and goes with the server. The server gets `env`,
    or else this process's variables without those named SKEP_*, which could point it at a real warehouse.
    """

    host = "127.0.0.1"

    def __init__(
        self,
        *flags: str | Path,
        folder: str | Path | None = None,
        binary: str | Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        binary = binary or installed_binary()
        if env is None:
            env = {name: value for name, value in os.environ.items() if not name.startswith("SKEP_")}
        with ExitStack() as cleanup:
            if folder is None:
                folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="skep-"))
            self.data = Path(folder, "data").absolute()
            self.local = self.data.with_name("local")
            """The folder that LOAD DATA LOCAL and `file:` paths may reach."""
            self.log = self.data.with_name("server.log")
            self.local.mkdir(parents=True, exist_ok=True)
            command = [binary, "serve", "--port", "0", "--data-dir", self.data, "--local-root", self.local, *flags]
            with self.log.open("w") as log:
                self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env)
            cleanup.callback(self.process.wait)
            cleanup.callback(self.process.kill)
            greeting = self._greeting()
            self._cleanup = cleanup.pop_all()
        atexit.register(self.close)
        self.port, self.http_port = map(int, re.findall(r"-u 'jdbc:hive2://[^/]+:(\d+)/", greeting)[:2])
        self.web: str = re.findall(r"Web pages +(\S+)/", greeting)[0]
        """The address of the pages and WebHDFS."""

    def _greeting(self) -> str:
        deadline = time.monotonic() + _START_SECONDS
        while not re.search(r"Over HTTP .*\n", text := self.log.read_text(errors="replace")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start:\n{self.log.read_text(errors='replace')}")
            time.sleep(0.005)
        return text

    @property
    def url(self) -> str:
        """For JDBC, Beeline and skepline."""
        return f"jdbc:hive2://{self.host}:{self.port}/"

    def connect(self, **options: Any) -> Any:
        """A PyHive connection, which needs the extra `skep[pyhive]`. `options` go to `pyhive.hive.connect`."""
        from pyhive import hive

        return hive.connect(self.host, **{"port": self.port, **options})

    def close(self) -> None:
        """Stops the server at once. What it has committed to a `folder` is kept."""
        atexit.unregister(self.close)
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
