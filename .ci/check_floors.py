"""Runs each suite that `floors` names against a fresh server, and fails if one passes fewer cases than its floor.

Lines given as arguments are run in place of that file's.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from cluster import EVERYTHING, Cluster
from server import Server

HERE = Path(__file__).resolve().parent


def passes(suite: str, arguments: list[str]) -> int:
    suite, on_workers, _ = suite.partition("@workers")
    kind, flags = (Cluster, EVERYTHING) if on_workers else (Server, [])
    with tempfile.TemporaryDirectory() as folder, kind(Path(folder), "--allow-transform", *flags) as server:
        port = server.http_port if "http" in arguments else server.port
        command = [str(HERE.parent.parent / "shared" / suite / "run"), "--port", str(port), *arguments]
        if suite != "clients":
            command += ["--local-dir", str(server.local)]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout
        if isinstance(server, Cluster):
            print(*server.setbacks(), f"{len(server.setbacks())} statements did not run on the workers", sep="\n")
    print(*[line for line in output.splitlines() if not line.startswith("ok ")][-60:], sep="\n")
    summary = re.search(r"^(\d+) passed, \d+ failed$", output, re.MULTILINE)
    return int(summary[1]) if summary else 0


def main() -> int:
    below = False
    for line in sys.argv[1:] or (HERE / "floors").read_text().splitlines():
        if line and not line.startswith("#"):
            suite, floor, *arguments = line.split()
            passed = passes(suite, arguments)
            print(f"{' '.join([suite, *arguments])}: {passed} passed, and the floor is {floor}", flush=True)
            below |= passed < int(floor)
    return int(below)


if __name__ == "__main__":
    sys.exit(main())
