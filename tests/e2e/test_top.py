"""`tracer top`, on a real terminal."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import TRACER
from harness.build import build
from harness.process import wait_until
from harness.terminal import Terminal
from harness.tracer import Report, run

FAST = "-F 999 -i 100ms"


class TopTerminal(Terminal):
    def top(self, arguments, variables=""):
        """Returns its pid, once it shows functions. The shell's own line editing would hide what is
        left of the terminal's settings, so a script saves them."""
        self.after = self.socket.with_name("after")
        self.press(f"sh -c 'trap : INT QUIT; ulimit -c 0; stty -g > {self.after}.was; "
                   f"{variables} {TRACER} top {FAST} {arguments}; stty -g > {self.after}; "
                   "echo ended'", "Enter")
        self.expect(r"self +total(.*\n)+.* (parse|scan)$")
        pid = self.ask("pane_pid")
        for _ in range(2):
            pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        return pid

    def expect_restored(self):
        self.expect("^ended")
        assert self.after.read_text() == self.after.with_suffix(".was").read_text()
        assert list(map(self.ask, ["alternate_on", "cursor_flag", "wrap_flag"])) == ["0", "1", "1"]


@pytest.fixture
def terminal(cleanup, tmp_path):
    return cleanup.enter_context(contextlib.closing(TopTerminal(tmp_path)))


@pytest.fixture
def target(start):
    started = start(build("passes.c"), 10**6, 15)
    started.send()
    return started


def test_keys_sort_group_filter_pause_and_open_callers(terminal, target):
    terminal.top(f"-p {target.pid}")
    terminal.expect(r"\d{3} samples.*\n\n +\*self.*\n.* check_aliases\n.* parse\n")
    terminal.press("p")
    paused = terminal.expect(r"^\[paused\].*(\n.*){8}")[0]
    share = float(re.search(r"([\d.]+)%.* check_aliases", paused)[1])
    assert share == pytest.approx(50, abs=12)
    terminal.press("Enter")
    terminal.expect(rf"^Callers of check_aliases\n.*caller\n +{share}% .* optimise\n\n")
    terminal.press("Right")
    terminal.expect(r"^Callers of check_aliases <- optimise\n.*\n.* main\n\n")
    terminal.press("Left", "Left", "Down", "Enter")
    terminal.expect(r"^Callers of parse\n.*\n.* main\n\n")
    terminal.press("Escape")
    terminal.expect(re.escape(paused))
    terminal.press("s")
    terminal.expect(r"\*total.*\n +0.0% +100.0% ")
    terminal.press("g", "g", "/", "E", "M", "q", "BSpace", "i", "Enter")
    terminal.expect(rf"^Filter: EMi\n.* tid .*\n.* {target.pid} +passes +passes +emit\n\n")
    terminal.tmux("resize-window", "-x", "50", "-y", "8")
    terminal.expect(r"tid +function\n.* emit\n\n\n\nEnter")
    terminal.press("p")
    terminal.expect("^top of pid")
    terminal.press("q")
    terminal.expect_restored()


@pytest.mark.parametrize("way", ["C-c", "C-\\", "SIGTERM", "SIGHUP", "SIGABRT", "target"])
def test_terminal_is_restored_on_every_way_out(terminal, target, way):
    pid = terminal.top(f"-p {target.pid}")
    assert terminal.ask("alternate_on") == "1"
    if way == "target":
        target.close()
    elif way.startswith("SIG"):
        os.kill(pid, signal.Signals[way])
    else:
        terminal.press(way)
    terminal.expect_restored()


def test_terminal_without_a_description_is_taken_for_an_xterm(terminal, target):
    terminal.top(f"-p {target.pid}", "TERM=not-yet-invented")
    terminal.press("Down", "Enter")
    terminal.expect("^Callers of ")
    terminal.press("q")
    terminal.expect_restored()


def test_suspended_top_gives_the_terminal_back(terminal, target):
    pid = terminal.top(f"-p {target.pid}")
    terminal.press("C-z")
    wait_until(lambda: terminal.ask("alternate_on") == "0", "the usual screen")
    wait_until(lambda: "State:\tT" in Path(f"/proc/{pid}/status").read_text(), "top to stop")
    terminal.press("fg", "Enter")
    terminal.expect("q quit")
    terminal.press("q")
    terminal.expect_restored()


def test_command_gets_no_keys_and_the_last_table_stays(terminal, tmp_path):
    terminal.top(f"-o {tmp_path}/a.json -- {build('passes.c')} 60")
    terminal.expect_restored()
    assert re.search(r"^top of .*\n\n.*\n.* parse\n", terminal.tmux("capture-pane", "-pS-"), re.M)
    assert Report(json.loads((tmp_path / "a.json").read_text())).samples_in("parse")


def test_without_a_terminal_tables_cover_the_window(target):
    result = run("top", "-p", target.pid, *FAST.split(), "--window", "200ms", "-d", 1,
                 "--by", "pid", "--rows", 2)
    tables = result.stdout.split("top of ")[1:]
    assert result.returncode == 0 and "\033" not in result.stdout and len(tables) >= 3
    assert re.search(r"last \d+ ms", tables[-1])
    assert tables[-1].count(f"  {target.pid}  passes") == 2
    assert "check_aliases" in result.stdout
