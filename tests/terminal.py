"""A real terminal: tmux types the keys and shows the screen."""

from pathlib import Path

import pytest

from programs import run
from wire import eventually


class Terminal:
    def __init__(self, home: Path) -> None:
        self.home = home

    def tmux(self, *arguments: str | Path) -> str:
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.home / "tmux", *arguments).stdout

    def start(self, *command: str | Path) -> None:
        self.tmux("new-session", "-d", "-x", "160", "-y", "100", "env", f"HOME={self.home}", *command)

    def type(self, text: str, *keys: str) -> None:
        # tmux takes a closing semicolon for its own.
        self.tmux("send-keys", "-l", "--", text[:-1] + r"\;" if text.endswith(";") else text)
        if keys:
            self.press(*keys)

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def screen(self, *flags: str) -> str:
        return self.tmux("capture-pane", "-p", *flags).rstrip()

    def shows(self, text: str, then: str = "") -> None:
        """Waits until the text is on the screen, and the screen ends in `then`."""
        try:
            eventually(lambda: text in (screen := self.screen()) and screen.endswith(then))
        except AssertionError:
            pytest.fail(f"no {text!r} and {then!r} in:\n{self.screen()}")
