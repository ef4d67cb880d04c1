"""One query for each feature, through each of skep's clients and in DuckDB on the same files.

Arguments pick features by name. SCALE=0.01 makes the inputs small.
"""

import gzip
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tpc
from interfaces import Interface, duckdb_interface, skep_interfaces
from measure import SCALE, fresh_server

# After one that is not counted.
RUNS = 3
MANY = round(10_000 * min(SCALE, 1))
CLIENTS = 32
JSON = """concat('{"id":', o_orderkey, ',"by":{"clerk":"', o_clerk, '"},"note":"', o_comment, '"}')"""
IN_ORDER = "PARTITION BY o_custkey ORDER BY o_orderkey"
# The query, and what DuckDB spells differently.
QUERIES: dict[str, tuple[str, dict[str, str]]] = {
    "strings": ("SELECT max(upper(concat(substr(l_comment, 3, 12), trim(l_shipmode)))) FROM lineitem", {}),
    "replace": ("SELECT sum(length(replace(l_comment, 'the', 'a')) + instr(l_comment, 'ly')) FROM lineitem", {}),
    "like": ("SELECT count(*) FROM lineitem WHERE l_comment LIKE '%final%ly%'", {}),
    "regex": ("SELECT count(DISTINCT regexp_extract(o_comment, '([a-z]+)ly ', 1)) FROM orders", {}),
    "json": (
        f"SELECT max(get_json_object({JSON}, '$.by.clerk')) FROM orders",
        {"get_json_object": "json_extract_string"},
    ),
    "dates": (
        "SELECT year(l_shipdate), month(l_shipdate), max(last_day(l_commitdate)) FROM lineitem GROUP BY 1, 2",
        {},
    ),
    "date_format": (
        "SELECT count(DISTINCT date_format(o_orderdate, 'yyyy/MM')) FROM orders",
        {"date_format": "strftime", "yyyy/MM": "%Y/%m"},
    ),
    "casts": ("SELECT sum(CAST(CAST(l_extendedprice AS STRING) AS DOUBLE)) FROM lineitem", {}),
    "decimals": ("SELECT sum(round(l_extendedprice * l_tax, 2)), max(l_extendedprice / l_quantity) FROM lineitem", {}),
    "md5": ("SELECT max(md5(o_comment)) FROM orders", {}),
    "rank": (
        "SELECT sum(n) FROM (SELECT rank() OVER (PARTITION BY o_custkey ORDER BY o_totalprice) n FROM orders) t",
        {},
    ),
    "running_sum": (
        f"SELECT max(n) FROM (SELECT sum(o_totalprice) OVER ({IN_ORDER}) n FROM orders) t",
        {},
    ),
    "partition_sum": (
        "SELECT max(n) FROM (SELECT sum(o_totalprice) OVER (PARTITION BY o_custkey) n FROM orders) t",
        {},
    ),
    "lag": (
        f"SELECT sum(n) FROM (SELECT lag(o_totalprice) OVER ({IN_ORDER}) n FROM orders) t",
        {},
    ),
    "lateral_view": (
        "SELECT count(DISTINCT word) FROM orders LATERAL VIEW explode(split(o_comment, ' ')) w AS word",
        {"LATERAL VIEW explode": "CROSS JOIN unnest", "w AS word": "w(word)"},
    ),
    "count_distinct": ("SELECT l_shipmode, count(DISTINCT l_partkey) FROM lineitem GROUP BY l_shipmode", {}),
    "nested": (
        "SELECT sum(size(parts)) FROM (SELECT collect_list(l_partkey) parts FROM lineitem GROUP BY l_orderkey) t",
        {"size(": "len(", "collect_list": "list"},
    ),
    "percentile": ("SELECT percentile(l_partkey, 0.5) FROM lineitem", {"percentile": "quantile_cont"}),
    "gzip": ("SELECT count(*), max(c8) FROM zipped", {}),
    "small_files": ("SELECT sum(c0) FROM small_files", {}),
    "partitions": ("SELECT sum(c0 + p) FROM partitioned", {}),
    "columns": ("SELECT sum(c0 + c500 + c999) FROM wide", {}),
}


def make_files(root: Path) -> dict[str, tuple[list[str], str]]:
    """The column types of each table, and the pattern of its files."""
    orders = next(table for table in tpc.tables("tpch", SCALE, "tbl") if table.name == "orders")
    for name in ("zipped", "small_files", "partitioned", "wide"):
        (root / name).mkdir()
    (root / "zipped/all.gz").write_bytes(gzip.compress(orders.file.read_bytes().replace(b"|\n", b"\n"), 1))
    for n in range(MANY):
        (root / f"partitioned/p={n}").mkdir()
        for file in (f"small_files/{n}", f"partitioned/p={n}/rows"):
            (root / file).write_text(f"{n}\n" * 20)
    (root / "wide/rows").write_text("".join("|".join(map(str, range(n, n + 1000))) + "\n" for n in range(MANY)))
    return {
        "zipped": (["STRING"] * 9, "*"),
        "small_files": (["INT"], "*"),
        "partitioned": (["INT"], "*/*"),
        "wide": (["INT"] * 1000, "*"),
    }


def compare(name: str, ours: dict[str, Interface], peer: Interface, statements: Callable[[str], list[str]]) -> None:
    """Prints a line of the table. `statements` takes the name of who runs them, and gives one for each run."""
    seconds, expected = peer(statements("DuckDB"))
    theirs = statistics.median(seconds[1 : 1 + RUNS])
    cells = [name, f"{1000 * theirs:.0f}"]
    for interface, run in ours.items():
        seconds, rows = run(statements(interface))
        if difference := tpc.difference(rows, expected):
            raise SystemExit(f"{name} through {interface}: {difference}")
        # The shells print whole milliseconds.
        median = max(statistics.median(seconds[1 : 1 + RUNS]), 0.001)
        cells.append(f"{1000 * median:.0f} ({theirs / median:.2f})")
    print("|", " | ".join(cells), "|", flush=True)


def repeated(text: str, spellings: dict[str, str]) -> Callable[[str], list[str]]:
    respelled = text
    for hive_word, duckdb_word in spellings.items():
        respelled = respelled.replace(hive_word, duckdb_word)
    return lambda who: [respelled if who == "DuckDB" else text] * (1 + RUNS)


def crowded(interface: Interface) -> Interface:
    """Many sessions run the statements at once. Each statement's time is the median of theirs."""

    def run(statements: list[str]) -> tuple[list[float], tpc.Rows]:
        with ThreadPoolExecutor(CLIENTS) as threads:
            seconds, rows = zip(*threads.map(interface, [statements] * CLIENTS), strict=True)
        return list(map(statistics.median, zip(*seconds, strict=True))), rows[0]

    return run


def changes(ours: dict[str, Interface], peer: Interface, folder: str) -> None:
    """DuckDB changes a table in a database file of its own, since it cannot change Parquet."""

    def table(who: str) -> str:
        return "own.target" if who == "DuckDB" else who.lower().replace(" ", "_")

    def merge(who: str) -> list[str]:
        return [
            f"MERGE INTO {table(who)} t USING (SELECT * FROM orders WHERE o_orderkey % 100 = 1) s"
            " ON t.o_orderkey = s.o_orderkey"
            " WHEN MATCHED THEN UPDATE SET o_totalprice = t.o_totalprice + s.o_totalprice"
        ] * (1 + RUNS)

    def export(who: str) -> list[str]:
        if who == "DuckDB":
            return [f"COPY {table(who)} TO '{folder}/{run}.parquet'" for run in range(1 + RUNS)]
        return [f"EXPORT TABLE {table(who)} TO '/exported/{table(who)}/{run}'" for run in range(1 + RUNS)]

    peer([f"ATTACH '{folder}/own.duckdb'", "CREATE TABLE own.target AS FROM orders"])
    ours["PyHive"]([f"CREATE TABLE {table(who)} STORED AS PARQUET AS SELECT * FROM orders" for who in ours])
    compare("merge", ours, without_rows(peer), merge)
    compare("sum after merge", ours, peer, lambda who: [f"SELECT sum(o_totalprice) FROM {table(who)}"] * (1 + RUNS))
    compare("export", ours, without_rows(peer), export)


def without_rows(peer: Interface) -> Interface:
    """DuckDB answers a change with its count."""
    return lambda statements: (peer(statements)[0], [])


def main() -> None:
    wanted = sys.argv[1:] or [*QUERIES, "clients", "changes"]
    with fresh_server() as (server, cursor), tempfile.TemporaryDirectory(dir=tpc.CACHE) as folder:
        peer = tpc.attach(tpc.tables("tpch", SCALE), cursor)
        for name, (types, files) in make_files(Path(folder)).items():
            columns = {f"c{at}": ty for at, ty in enumerate(types)}
            cursor.execute(
                f"CREATE EXTERNAL TABLE {name} ({', '.join(map(' '.join, columns.items()))})"
                f" {'PARTITIONED BY (p INT)' * ('/' in files)}"
                f" ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' LOCATION 'file:{folder}/{name}'"
            )
            options = f"delim='|', header=false, quote='', auto_detect=false, columns={columns}"
            options += ", hive_partitioning=true, hive_types={'p': INT}" * ("/" in files)
            peer.execute(f"CREATE VIEW {name} AS FROM read_csv('{folder}/{name}/{files}', {options})")
        cursor.execute("MSCK REPAIR TABLE partitioned")
        ours = skep_interfaces(server, Path(folder), "hive.groupby.position.alias=true")
        theirs = duckdb_interface(peer)
        print("Milliseconds, and the ratio to DuckDB\n\n| Feature | DuckDB |", " | ".join(ours), "|")
        print("|---|" + "--:|" * (1 + len(ours)))
        for name in filter(QUERIES.__contains__, wanted):
            compare(name, ours, theirs, repeated(*QUERIES[name]))
        if "clients" in wanted:
            crowds = {name: crowded(interface) for name, interface in ours.items()}
            compare("clients", crowds, crowded(theirs), repeated(tpc.queries("tpch")[3], {}))
        if "changes" in wanted:
            changes(ours, theirs, folder)


if __name__ == "__main__":
    main()
