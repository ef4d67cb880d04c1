"""Starts a real PostgreSQL or MariaDB on loopback, for a test or a benchmark of `skep sqoop`."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Self

from programs import run
from server import HOST

NAME = "shop"
USER = "mover"
PASSWORD = "pass wörd&1"


def program(name: str, package: str) -> str:
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), "/usr/sbin"]
    if path := shutil.which(name, path=os.pathsep.join([*folders, os.environ["PATH"]])):
        return path
    raise RuntimeError(f"{name} is missing: install Debian's package {package}, as .ci/run does")


class Database:
    """A server whose data lasts as long as it runs. It offers TLS, with `certificate`, for the name localhost."""

    scheme: str
    quote: str
    stop_signal: signal.Signals

    def __init__(self, *settings: str, parent: Path | None = None, tls: bool = True) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="skep-database-", dir=parent))
        self.certificate, self.key, self.log = self.folder / "cert.pem", self.folder / "key.pem", self.folder / "log"
        self.tls = tls
        request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext basicConstraints=CA:FALSE"
        run(*request.split(), "-addext", "subjectAltName=DNS:localhost", "-keyout", self.key, "-out", self.certificate)
        # Neither server will run as root.
        self.owner = "nobody" if os.getuid() == 0 else None
        for path in (self.folder, self.key) if self.owner else ():
            shutil.chown(path, "nobody")
        with socket.create_server((HOST, 0)) as free:
            self.port = free.getsockname()[1]
        install, serve = self.commands(settings)
        with self.log.open("w") as log:
            subprocess.run(install, stdout=log, stderr=log, user=self.owner, cwd=self.folder)
            self.process = subprocess.Popen(serve, stdout=log, stderr=log, user=self.owner, cwd=self.folder)
        while subprocess.run(self.client(""), input=b"SELECT 1;", capture_output=True).returncode:
            if self.process.poll() is not None:
                raise RuntimeError(f"{serve[0]} did not start:\n{self.log.read_text()}")
            time.sleep(0.05)
        run(*self.client(""), stdin=f"CREATE DATABASE {NAME}; {self.create_user()}")

    def commands(self, settings: tuple[str, ...]) -> tuple[list[str], list[str]]:
        """What makes the data folder, and what serves it."""
        raise NotImplementedError

    def client(self, database: str) -> list[str]:
        raise NotImplementedError

    def create_user(self) -> str:
        raise NotImplementedError

    def drop_tables(self) -> None:
        raise NotImplementedError

    def sql(self, script: str) -> list[str]:
        """The lines that a script prints, with tabs between fields. Names may be quoted with backticks."""
        return run(*self.client(NAME), stdin=script.replace("`", self.quote)).stdout.splitlines()

    def numbers(self, count: int) -> str:
        """A relation with the column `seq`, from 1 to `count`."""
        raise NotImplementedError

    def url(self, properties: str = "", host: str = HOST, port: int | None = None) -> str:
        return f"jdbc:{self.scheme}://{host}:{port or self.port}/{NAME}?{properties}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(self.stop_signal)
        self.process.wait()
        shutil.rmtree(self.folder)


class Postgres(Database):
    scheme, quote, stop_signal = "postgresql", '"', signal.SIGQUIT

    def commands(self, settings: tuple[str, ...]) -> tuple[list[str], list[str]]:
        options = "-D data -U postgres -E UTF8 --no-locale --no-sync --auth-local=trust --auth-host=scram-sha-256"
        place = [f"--port={self.port}", f"--listen_addresses={HOST}", f"--unix_socket_directories={self.folder}"]
        tls = ["--ssl=on", f"--ssl_cert_file={self.certificate}", f"--ssl_key_file={self.key}"] if self.tls else []
        serve = [program("postgres", "postgresql"), "-D", "data", *place, *tls, *settings]
        return [program("initdb", "postgresql"), *options.split()], serve

    def client(self, database: str) -> list[str]:
        options = ["-XqAt", "-F\t", "-Pnull=NULL", "-vON_ERROR_STOP=1", "-Upostgres", f"-h{self.folder}"]
        session = f"dbname={database or 'postgres'} client_encoding=UTF8 options=--datestyle=ISO"
        return [program("psql", "postgresql"), *options, f"-p{self.port}", session]

    def drop_tables(self) -> None:
        self.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public;")

    def create_user(self) -> str:
        return f"CREATE USER {USER} PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data, pg_write_all_data;"

    def numbers(self, count: int) -> str:
        return f"generate_series(1, {count}) seq"


class MariaDb(Database):
    scheme, quote, stop_signal = "mysql", "`", signal.SIGKILL

    def commands(self, settings: tuple[str, ...]) -> tuple[list[str], list[str]]:
        both = ["--no-defaults", f"--datadir={self.folder}/data", *settings]
        place = [f"--port={self.port}", f"--bind-address={HOST}", f"--socket={self.folder}/socket"]
        tls = [f"--ssl-cert={self.certificate}", f"--ssl-key={self.key}"] if self.tls else ["--skip-ssl"]
        install = [program("mariadb-install-db", "mariadb-server"), *both, "--auth-root-authentication-method=normal"]
        serve = [program("mariadbd", "mariadb-server"), *both, *place, *tls, "--character-set-server=utf8mb4"]
        return [*install, "--skip-test-db"], serve

    def client(self, database: str) -> list[str]:
        options = ["--no-defaults", "-NBr", "--default-character-set=utf8mb4", "-uroot", f"-S{self.folder}/socket"]
        return [program("mariadb", "mariadb-server"), *options, *filter(None, [database])]

    def drop_tables(self) -> None:
        self.sql(f"DROP DATABASE {NAME}; CREATE DATABASE {NAME};")

    def create_user(self) -> str:
        return f"GRANT ALL ON *.* TO {USER} IDENTIFIED BY '{PASSWORD}';"

    def numbers(self, count: int) -> str:
        return f"seq_1_to_{count}"


class MySql(MariaDb):
    """From the folder that SKEP_MYSQL names, which holds `mysqld` and `mysql`."""

    def commands(self, settings: tuple[str, ...]) -> tuple[list[str], list[str]]:
        both = [f"{os.environ['SKEP_MYSQL']}/mysqld", "--no-defaults", f"--datadir={self.folder}/data", *settings]
        place = [f"--port={self.port}", f"--bind-address={HOST}", f"--socket={self.folder}/socket", "--mysqlx=0"]
        tls = [f"--ssl-cert={self.certificate}", f"--ssl-key={self.key}"] if self.tls else ["--tls-version="]
        return [*both, "--initialize-insecure"], [*both, *place, *tls, "--local-infile", "--cte-max-recursion-depth=1G"]

    def client(self, database: str) -> list[str]:
        options = ["--no-defaults", "-NBr", "--default-character-set=utf8mb4", "-uroot", f"-S{self.folder}/socket"]
        return [f"{os.environ['SKEP_MYSQL']}/mysql", *options, *filter(None, [database])]

    def create_user(self) -> str:
        return f"CREATE USER {USER} IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON *.* TO {USER};"

    def numbers(self, count: int) -> str:
        return f"(WITH RECURSIVE n (seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM n WHERE seq < {count}) TABLE n) n"
