"""Runs the command-line clients: skep, skepline, Apache Beeline, Java, dbt and Hadoop's FsShell."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from server import SKEP, SKEPLINE

Result = subprocess.CompletedProcess[str]
DBT_HIVE = "dbt-hive_1.11.2"


def run(*command: str | Path, status: int = 0, stdin: str = "", env: dict[str, str] | None = None) -> Result:
    environment = os.environ | {"LC_ALL": "C.UTF-8"} | (env or {})
    result = subprocess.run(
        command, input=stdin, capture_output=True, encoding="utf-8", env=environment, start_new_session=True
    )
    assert result.returncode == status, f"exit status {result.returncode}:\n{result.stderr}"
    return result


def skep(*arguments: str | Path, status: int = 0, stdin: str = "") -> Result:
    return run(SKEP, *arguments, status=status, stdin=stdin)


def skepline(url: str, *arguments: str | Path, status: int = 0, stdin: str = "") -> Result:
    return run(SKEPLINE, "-u", url, *arguments, status=status, stdin=stdin)


def beeline_command(url: str, home: Path) -> tuple[list[str | Path], dict[str, str]]:
    """The Beeline that pyspark ships, and its environment. It keeps settings and history in `home`."""
    programs = Path(sys.executable).parent
    options = f"-Duser.home={home}"
    return [programs / "beeline", "-u", url], {"PATH": f"{programs}:{os.environ['PATH']}", "JAVA_TOOL_OPTIONS": options}


def beeline(url: str, home: Path, *arguments: str | Path, status: int = 0) -> Result:
    command, env = beeline_command(url, home)
    return run(*command, *arguments, status=status, env=env)


def java(*arguments: str | Path) -> Result:
    """With the Hive JDBC driver 2.3.10, and the Thrift classes of Hive 4, on the class path."""
    return run("java", "-XX:TieredStopAtLevel=1", "-cp", f"{sysconfig.get_path('purelib')}/pyspark/jars/*", *arguments)


def dbt(*arguments: str | Path) -> Result:
    """It is installed on first use, apart from the other clients, since it pins an older impyla."""
    home = Path(sys.prefix) / DBT_HIVE
    if not (home / "installed").exists():
        run(sys.executable, "-m", "venv", home)
        run(home / "bin/pip", "install", "wheel", "dbt-core==1.11.17", "impyla==0.22.0", "sqlparams==6.2.0")
        # Its other dependencies are for Kerberos, and need a compiler and headers.
        run(home / "bin/pip", "install", "--no-deps", DBT_HIVE.replace("_", "=="))
        (home / "installed").touch()
    return run(home / "bin/dbt", *arguments, env={"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"})


def fs_shell(home: Path, *arguments: str | Path, status: int = 0) -> Result:
    """`hdfs dfs`, from the jars that scripts/python-env installs. It finds its configuration in `home`."""
    (home / "core-site.xml").write_text("<configuration/>")
    path = f"{home}{os.pathsep}{sys.prefix}/hadoop/pyspark/jars/*"
    return run(
        "java", "-XX:TieredStopAtLevel=1", "-cp", path, "org.apache.hadoop.fs.FsShell", *arguments, status=status
    )
