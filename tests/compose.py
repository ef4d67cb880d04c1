"""docker/compose.yaml on a real Docker engine, with images that need no registry."""

import json
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

from seaweed import free_ports, from_conda, weed
from server import SKEP, SKEPLINE

DOCKER = Path(__file__).parent.parent / "docker"
IMAGE, S3_IMAGE, BASE_IMAGE = "skep-test", "skep-test-s3", "skep-test-base"


def docker(*arguments: str | Path) -> str:
    return subprocess.check_output(["docker", *arguments], text=True).strip()


def base_image() -> str:
    """The one that RUNTIME_IMAGE names, or else this machine's own release of Debian, which takes root to make."""
    if "RUNTIME_IMAGE" not in os.environ and not docker("images", "--quiet", BASE_IMAGE):
        release = platform.freedesktop_os_release()["VERSION_CODENAME"]
        with tempfile.TemporaryDirectory() as root:
            os.chmod(root, 0o755)
            make = ["/usr/sbin/debootstrap", "--variant=minbase", "--include=wget", release, root]
            subprocess.run(make, check=True, stdout=subprocess.DEVNULL)
            with subprocess.Popen(["tar", "-C", root, "-c", "."], stdout=subprocess.PIPE) as archive:
                subprocess.run(["docker", "import", "-", BASE_IMAGE], stdin=archive.stdout, check=True)
    return os.environ.get("RUNTIME_IMAGE", BASE_IMAGE)


def build_images(context: Path) -> None:
    base = base_image()
    (context / "docker/bin").mkdir(parents=True)
    subprocess.run(["install", "--strip", SKEP, SKEPLINE, context / "docker/bin"], check=True)
    bases = ["--build-arg", f"RUNTIME_IMAGE={base}", "--build-arg", f"BUILD_IMAGE={base}"]
    docker("build", "--quiet", "--file", DOCKER / "Dockerfile", "--target", "prebuilt", *bases, "--tag", IMAGE, context)
    (context / "s3").mkdir()
    shutil.copy(weed(), context / "s3")
    (context / "s3/Dockerfile").write_text(f"FROM {base}\nCOPY weed /usr/bin/\n")
    docker("build", "--quiet", "--tag", S3_IMAGE, context / "s3")


class Compose:
    """A project of its own, on free ports."""

    def __init__(self, local: Path, *flags: str | Path) -> None:
        self.port, http_port, web_port = free_ports(3)
        self.web = f"http://127.0.0.1:{web_port}"
        self.project = f"skep-test-{self.port}"
        self.network = f"{self.project}_default"
        has_plugin = subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
        program = ["docker", "compose"] if has_plugin else [from_conda("docker-compose", "docker-compose")]
        self.command = [
            *program,
            "--progress",
            "quiet",
            "--project-name",
            self.project,
            "--file",
            DOCKER / "compose.yaml",
            *flags,
        ]
        ports = {"SKEP_PORT": self.port, "SKEP_HTTP_PORT": http_port, "SKEP_WEB_PORT": web_port}
        values = ports | {"SKEP_IMAGE": IMAGE, "S3_IMAGE": S3_IMAGE, "SKEP_LOCAL": local}
        self.env = os.environ | {name: str(value) for name, value in values.items()}

    def __call__(self, *arguments: str) -> str:
        return subprocess.check_output([*self.command, *arguments], env=self.env, text=True)

    def containers(self, service: str) -> list[str]:
        return self("ps", "--quiet", service).split()

    def published(self) -> set[str]:
        """The addresses of the host on which any port is open."""
        inspected = json.loads(docker("inspect", *self("ps", "--quiet").split()))
        bindings = [ports or [] for it in inspected for ports in it["NetworkSettings"]["Ports"].values()]
        return {binding["HostIp"] for some in bindings for binding in some}
