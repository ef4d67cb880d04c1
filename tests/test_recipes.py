"""Runs the recipes of docs/clients.md as they stand there, but for the port and the database."""

import os
import re
import sys
from pathlib import Path

import pytest

from programs import beeline_command, dbt, java, run
from server import SKEP, query

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/clients.md").read_text(encoding="utf-8")
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])


@pytest.fixture
def recipe(server, database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def find(client, language):
        (text,) = re.findall(rf"```{language}\n(.*?)```", SECTIONS[client], re.DOTALL)
        return re.sub(r"\b(default|shop)\b", database, text.replace("10000", str(server.port)))

    return find


def promised(code):
    return re.findall(r"(?:#|//) prints (.*)", code)


def shell(script, stdin="", **env):
    path = f"{SKEP.parent}:{env.pop('PATH', os.environ['PATH'])}"
    return run("sh", "-ec", script, stdin=stdin, env={"PATH": path, **env}).stdout


@pytest.mark.parametrize("client", ["PyHive", "impyla", "SQLAlchemy and pandas"])
def test_python(recipe, client):
    code = recipe(client, "python")
    assert run(sys.executable, "-c", code).stdout.splitlines() == promised(code)


@pytest.mark.parametrize("options", [{}, {"auth": "LDAP", "password": "x"}, {"scheme": "http"}], ids=str)
def test_the_options_of_pyhive(recipe, options):
    code = recipe("PyHive", "python").replace('username="ann"', f'username="ann", **{options}')
    assert run(sys.executable, "-c", code).stdout.splitlines() == promised(code)


@pytest.mark.parametrize("row", [None, "HTTP", "NOSASL", "Settings and variables"])
def test_beeline(recipe, database, tmp_path, row):
    addition = re.findall(rf"\| {row} \| `(.*)` \|", PAGE)[0] if row else ""
    command = re.sub(r"jdbc:\S+", lambda url: f"'{url[0]}{addition}'", recipe("Beeline and JDBC", "sh"))
    sql = "SELECT concat_ws('/', current_user(), current_database(), '${day}', '${hiveconf:hive.local.time.zone}');\n"
    values = "2024-01-01/Asia/Tokyo" if "#" in addition else ""
    assert f"| ann/{database}/{values}" in shell(command, sql, **beeline_command("", tmp_path)[1])


def test_jdbc(recipe):
    code = recipe("Beeline and JDBC", "java")
    Path("Example.java").write_text(code)
    assert java("Example.java").stdout.splitlines() == promised(code)


def test_dbt(recipe, database, cursor):
    Path("profiles.yml").write_text(recipe("dbt", "yaml"))
    Path("dbt_project.yml").write_text(f"{{name: hives, profile: {database}}}")
    Path("models").mkdir()
    Path("models/harvest.sql").write_text("SELECT explode(array(12, 30)) AS kilos")
    Path("models/total.sql").write_text(
        "{{ config(materialized='table') }} SELECT sum(kilos) s FROM {{ ref('harvest') }}"
    )
    dbt("run", "--profiles-dir", ".")
    assert query(cursor, "SELECT * FROM total") == [(42,)]


def test_skepline(recipe, database):
    Path("report.sql").write_text("SELECT current_database() AS here, 'a,b' AS text;")
    assert "| 42 " in shell(recipe("skepline", "sh"), "SELECT 6 * 7;")
    assert Path("report.csv").read_text() == f'here,text\n{database},"a,b"\n'


def test_skep_sql(recipe):
    Path("job.hql").write_text("SELECT '${day}', 6 * 7;")
    shell(recipe("skep sql", "sh"))
    assert Path("result.log").read_text() == "2024-01-01\t42\n"


def test_rust(server):
    code = (ROOT / "crates/skep-client/examples/query.rs").read_text()
    assert f"```rust\n{code}```" in SECTIONS["Rust"]
    example = SKEP.parent / "examples/query"
    if "SKEP_BIN" in os.environ and not example.exists():
        pytest.skip("the example was not built beside SKEP_BIN")
    assert run(example, server.url).stdout.splitlines() == promised(code)
