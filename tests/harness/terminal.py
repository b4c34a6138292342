"""A shell on a real terminal, in tmux."""

import os
import re
import subprocess

from harness.process import wait_until


class Terminal:
    def __init__(self, folder, shell="bash --norc"):
        self.socket = folder / "socket"
        self.tmux("new-session", "-d", "-x", "100", "-y", "30", f"PS1='ready> ' exec {shell}")
        self.expect("ready>")

    def tmux(self, *words):
        return subprocess.check_output(["tmux", "-S", self.socket, "-f", "/dev/null", *words],
                                       text=True, env={**os.environ, "HISTFILE": "/dev/null"})

    def ask(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def expect(self, pattern):
        return wait_until(lambda: re.search(pattern, self.screen(), re.M), pattern)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def close(self):
        self.tmux("kill-server")
