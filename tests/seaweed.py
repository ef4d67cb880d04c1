"""Starts a real S3 server, SeaweedFS, on loopback."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote
from xml.etree import ElementTree

import requests

HOST = "127.0.0.1"
KEYS = {"AWS_ACCESS_KEY_ID": "skep-test-id", "AWS_SECRET_ACCESS_KEY": "skep-test-secret"}
READ_ONLY_KEYS = {"AWS_ACCESS_KEY_ID": "skep-reader-id", "AWS_SECRET_ACCESS_KEY": "skep-reader-secret"}


def from_conda(package: str, program: str) -> str:
    script = Path(__file__).parent.parent / "scripts/conda-program"
    return subprocess.check_output([script, package, program], text=True).strip()


def weed() -> str:
    return from_conda("seaweedfs=4.18", "weed")


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


class Seaweed:
    """`weed server` with its data in `folder`, and one bucket. skep reaches it with `KEYS` and `--s3-endpoint`."""

    def __init__(self, folder: Path, bucket: str = "lake") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # The methods below send no keys.
        anyone = {"name": "anonymous", "actions": ["Admin"]}
        identities = [anyone, identity(KEYS, "Read", "List", "Write"), identity(READ_ONLY_KEYS, "Read", "List")]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        flags = {
            **ports,
            "dir": folder,
            "ip": HOST,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 100,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        }
        self.log = folder / "weed.log"
        with self.log.open("w") as log:
            command = [weed(), "-logtostderr", "server", *(f"-{name}={value}" for name, value in flags.items())]
            self.process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.port = ports["s3.port"]
        self.endpoint = f"http://{HOST}:{self.port}"
        self.bucket = bucket
        self.url = f"{self.endpoint}/{bucket}"
        self.wait_until_writable()

    def wait_until_writable(self) -> None:
        """A later write may still be held up until the server is about 15 seconds old."""
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(requests.RequestException):
                requests.put(self.url)
                self.put("ready", b"yes")
                requests.delete(f"{self.url}/ready")
                return
            time.sleep(0.1)
        self.__exit__()
        raise RuntimeError(f"SeaweedFS did not start:\n{self.log.read_text()}")

    def put(self, key: str, contents: bytes) -> None:
        requests.put(f"{self.url}/{quote(key)}", contents).raise_for_status()

    def get(self, key: str) -> bytes:
        answer = requests.get(f"{self.url}/{quote(key)}")
        answer.raise_for_status()
        return answer.content

    def keys(self, prefix: str) -> list[str]:
        """What follows the prefix in each key that has it."""
        answer = requests.get(self.url, {"list-type": "2", "prefix": prefix, "max-keys": "10000"})
        answer.raise_for_status()
        found = ElementTree.fromstring(answer.content).findall("{*}Contents/{*}Key")
        return sorted(str(key.text).removeprefix(prefix) for key in found)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()


def identity(keys: dict[str, str], *actions: str) -> dict[str, Any]:
    credentials = {"accessKey": keys["AWS_ACCESS_KEY_ID"], "secretKey": keys["AWS_SECRET_ACCESS_KEY"]}
    return {"name": credentials["accessKey"], "credentials": [credentials], "actions": actions}
