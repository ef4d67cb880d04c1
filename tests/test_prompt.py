"""The prompt, in a real terminal."""

from server import SKEP, SKEPLINE
from wire import SLOW


def test_skepline(server, database, cursor, terminal):
    cursor.execute("CREATE TABLE beehives (honey_kilos INT)")
    prompt = f"{database}>"
    terminal.start(SKEPLINE, "-u", server.url + database, "-p")
    terminal.shows("Password:")
    terminal.type("hush", "Enter")
    terminal.shows("Password: ****\n", then=prompt)

    terminal.type("sele", "Tab")
    terminal.shows("> select")
    assert "\x1b[34mselect" in terminal.screen("-e")
    terminal.type(" 40 + 2, count(*)", "Enter")
    terminal.type("from beeh", "Tab")
    terminal.shows("\nfrom beehives")
    terminal.type(" where honey", "Tab")
    terminal.shows("where honey_kilos")
    terminal.type(" > 0;", "Enter")
    terminal.shows("| 42 ", then=prompt)

    terminal.press("Up")
    terminal.shows("1 row selected", then="from beehives where honey_kilos > 0;")
    terminal.press("C-c")
    terminal.shows("", then=prompt)
    assert "honey_kilos" in (terminal.home / ".skep_history").read_text()

    terminal.type(" ".join(SLOW.splitlines()) + ";", "Enter")
    terminal.shows("(Ctrl-C cancels)")
    terminal.press("C-c")
    terminal.shows("Error: Query was cancelled", then=prompt)

    terminal.type("!outputformat tsv2", "Enter")
    terminal.shows("tsv2\n", then=prompt)
    terminal.type(r"SELECT '\033[2Jwiped';", "Enter")
    terminal.shows("\n\\u{1b}[2Jwiped", then=prompt)

    terminal.type(f"!connect {server.url} ann hush", "Enter")
    terminal.shows("Closing", then="default>")
    assert "hush" not in (terminal.home / ".skep_history").read_text()


def test_skep_sql(terminal):
    terminal.start(SKEP, "sql", "--data-dir", terminal.home / "data")
    terminal.shows("", then="hive (default)>")
    terminal.type("SELEKT; ", "Enter")
    terminal.shows("FAILED: ParseException", then="hive (default)>")
    terminal.type("CREATE DATABASE shop; USE shop; SELECT 6 * 7;", "Enter")
    terminal.shows("OK\n42\nTime taken", then="hive (shop)>")
