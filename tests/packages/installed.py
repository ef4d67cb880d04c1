"""scripts/test-packages runs this beside the folders cargo/, tarball/ and wheel/, in which it has installed skep."""

import socket
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest

import skep

HERE = Path(__file__).resolve().parent


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=60).stdout


@pytest.mark.parametrize("package", ["cargo", "tarball", "wheel"])
def test_the_server_answers_pyhive_and_skepline(package: str) -> None:
    with skep.Server(binary=HERE / package / "bin/skep") as server, server.connect() as connection:
        cursor = connection.cursor()
        cursor.execute("CREATE TABLE t STORED AS ORC AS SELECT explode(array(1, 2, 39)) AS n")
        cursor.execute("SELECT sum(n) FROM t")
        assert cursor.fetchall() == [(42,)]
        skepline = HERE / package / "bin/skepline"
        assert (
            output(skepline, "-u", server.url, "--silent", "--outputformat=csv2", "-e", "SELECT max(n) m FROM t")
            == "m\n39\n"
        )


@pytest.mark.parametrize(
    ("program", "typed", "completed"), [("skep", "ser", "serve"), ("skepline", "--sil", "--silent")]
)
def test_the_tarball_has_completions(program: str, typed: str, completed: str) -> None:
    share = HERE / "tarball/share"
    press_tab = '. "$0"; COMP_WORDS=("$@") COMP_CWORD=1; "_$1" "$1" "$2" "$1"; echo "${COMPREPLY[@]}"'
    assert output("bash", "-c", press_tab, share / "bash-completion/completions" / program, program, typed).split() == [
        completed
    ]
    for script in (f"zsh/site-functions/_{program}", f"fish/vendor_completions.d/{program}.fish"):
        assert completed.lstrip("-") in (share / script).read_text()


@pytest.mark.parametrize("turn", range(2))
def test_each_test_gets_an_empty_hive(skep_server: skep.Server, skep_cursor: Any, turn: int) -> None:
    (skep_server.local / "n.txt").write_text(f"{turn}\n")
    skep_cursor.execute("CREATE TABLE t (n INT)")
    skep_cursor.execute("LOAD DATA LOCAL INPATH %s INTO TABLE t", [str(skep_server.local / "n.txt")])
    skep_cursor.execute("SELECT n FROM t")
    assert skep_cursor.fetchall() == [(turn,)]


def test_a_server_starts_within_a_second_and_leaves_nothing(monkeypatch: pytest.MonkeyPatch) -> None:
    assert skep.installed_binary() == HERE / "wheel/bin/skep"
    monkeypatch.setenv("SKEP_AUTH", "file")
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        with skep.Server() as server, server.connect() as connection:
            connection.cursor().execute("SELECT 1")
            seconds.append(time.perf_counter() - start)
        assert not server.data.parent.exists()
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((server.host, server.port))
    print(f"\nFrom nothing to a first answer: {sorted(seconds)[2] * 1000:.0f} ms")
    assert sorted(seconds)[2] < 1


def test_a_server_that_cannot_start_says_why() -> None:
    with pytest.raises(RuntimeError, match="--no-such-flag"):
        skep.Server("--no-such-flag")
