"""Starts a real HDFS on loopback: one name node and one data node."""

import subprocess
import time
from pathlib import Path
from typing import Self

from seaweed import HOST, free_ports

SERVERS = "org.apache.hadoop.hdfs.server"
LOGGING = """
log4j.rootLogger=INFO,all
log4j.appender.all=org.apache.log4j.ConsoleAppender
log4j.appender.all.Target=System.err
log4j.appender.all.layout=org.apache.log4j.SimpleLayout
"""


class Hdfs:
    """A cluster with its data in `folder`. The user who starts it is its superuser."""

    def __init__(self, folder: Path) -> None:
        script = Path(__file__).parent.parent / "scripts/hadoop"
        jars = subprocess.run([script], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
        (self.port,) = free_ports(1)
        self.uri = f"hdfs://{HOST}:{self.port}"
        addresses = ["namenode.http-address", "datanode.address", "datanode.ipc.address", "datanode.http.address"]
        settings = {
            "fs.defaultFS": self.uri,
            "hadoop.tmp.dir": folder,
            **{f"dfs.{name}": f"{HOST}:0" for name in addresses},
            "dfs.datanode.hostname": HOST,
            "dfs.replication": 1,
            "dfs.blocksize": 4 << 20,
            "dfs.webhdfs.enabled": "false",
        }
        # The servers insist on folders for their web pages.
        for name in ("hdfs", "datanode", "static"):
            (folder / "webapps" / name).mkdir(parents=True)
        (folder / "log4j.properties").write_text(LOGGING)
        properties = "".join(f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items())
        (folder / "hdfs-site.xml").write_text(f"<configuration>{properties}</configuration>")
        (folder / "core-site.xml").write_text(f"<configuration>{properties}</configuration>")
        self.java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{folder}:{jars}/*"]
        self.log = folder / "hdfs.log"
        with self.log.open("w") as log:
            subprocess.run([*self.java, f"{SERVERS}.namenode.NameNode", "-format"], stdout=log, stderr=log, check=True)
            self.processes = [
                subprocess.Popen([*self.java, f"{SERVERS}.{name}"], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
                for name in ("namenode.NameNode", "datanode.DataNode")
            ]
        deadline = time.monotonic() + 120
        while "Successfully sent block report" not in self.log.read_text():
            if time.monotonic() > deadline or any(process.poll() is not None for process in self.processes):
                self.__exit__()
                raise RuntimeError(f"HDFS did not start:\n{self.log.read_text()[-5000:]}")
            time.sleep(0.1)

    def shell(self, *arguments: str | Path) -> str:
        """Hadoop's own `hdfs dfs`."""
        command = [*self.java, "org.apache.hadoop.fs.FsShell", *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()
            process.wait()
