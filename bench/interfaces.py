"""Runs statements through each of skep's clients, and through DuckDB. Every client times each statement itself."""

import re
import subprocess
import sys
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

import tpc
from measure import fetch, timed
from server import SKEP, SKEPLINE, Server, query

# Takes statements for one new session. Gives the seconds of each, and the rows of all.
Interface = Callable[[list[str]], tuple[list[float], tpc.Rows]]

JDBC = """
import java.sql.*;
import java.util.*;
public class Timed {
  public static void main(String[] arguments) throws SQLException {
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      for (String sql : Arrays.copyOfRange(arguments, 1, arguments.length)) {
        long start = System.nanoTime();
        try (Statement statement = connection.createStatement()) {
          ResultSet rows = statement.execute(sql) ? statement.getResultSet() : null;
          while (rows != null && rows.next()) {
            StringJoiner line = new StringJoiner("\\t");
            for (int at = 1; at <= rows.getMetaData().getColumnCount(); at++) line.add(rows.getString(at));
            System.out.println(line);
          }
        }
        System.err.printf(Locale.ROOT, "%.6f seconds%n", (System.nanoTime() - start) / 1e9);
      }
    }
  }
}
"""


def each(run: Callable[[str], tpc.Rows], statements: list[str]) -> tuple[list[float], tpc.Rows]:
    results = [timed(partial(run, sql)) for sql in statements]
    return [seconds for seconds, _ in results], [row for _, rows in results for row in rows]


def duckdb_interface(peer: duckdb.DuckDBPyConnection) -> Interface:
    return lambda statements: each(partial(fetch, peer.cursor()), statements)


def value_of(text: str) -> Any:
    return Decimal(text) if re.fullmatch(r"-?\d+(\.\d+)?(E-?\d+)?", text) else text


def program(*command: str | Path) -> tuple[list[float], tpc.Rows]:
    """It prints rows with tabs, and on standard error a line with the seconds of each statement."""
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise SystemExit(result.stderr)
    seconds = re.findall(r"^(?!INFO).*?([\d.]+) seconds", result.stderr, re.MULTILINE)
    return list(map(float, seconds)), [list(map(value_of, line.split("\t"))) for line in result.stdout.splitlines()]


def skep_interfaces(server: Server, folder: Path, setting: str) -> dict[str, Interface]:
    """`setting`, a `key=value`, holds in every session."""

    def pyhive(statements: list[str]) -> tuple[list[float], tpc.Rows]:
        with server.connect(configuration=dict([setting.split("=")])) as connection:
            return each(partial(query, connection.cursor()), statements)

    (folder / "Timed.java").write_text(JDBC)
    subprocess.run(["javac", folder / "Timed.java"], check=True)
    url = f"{server.url}?{setting}"
    java = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{folder}:{sys.prefix}/hadoop/pyspark/jars/*", "Timed", url]
    as_tabs = ["--outputformat=tsv2", "--showHeader=false"]
    return {
        "PyHive": pyhive,
        "JDBC": lambda statements: program(*java, *statements),
        "skepline": lambda statements: program(SKEPLINE, "-u", url, *as_tabs, "-e", ";\n".join(statements)),
        "skep sql": lambda statements: program(
            SKEP, "sql", "--data-dir", server.data, "--hiveconf", setting, "-e", ";\n".join(statements)
        ),
    }
