"""What our manual's pages show: commands, files, spans of code, links and headings."""

import re
import subprocess
import textwrap
from dataclasses import dataclass

BLOCK = re.compile(r"^(?: *<!-- ([^\n]*?) -->\n+)? *```(\w*)\n(.*?)^ *```$", re.M | re.S)


@dataclass
class Block:
    remark: str  # of a comment above it
    language: str
    text: str

    @property
    def commands(self):
        """All of an sh block; of any other, the lines after a prompt."""
        found, pending = [], ""
        for line in textwrap.dedent(self.text).splitlines(keepends=True):
            if pending or line.startswith("$ ") or (
                    self.language == "sh" and line.strip() and not line.startswith("#")):
                pending += line.removeprefix("$ ")
            if pending and is_whole(pending):
                found.append(pending.strip())
                pending = ""
        assert not pending, f"this command has no end: {pending}"
        return found


def is_whole(command):
    return not command.endswith("\\\n") and not subprocess.run(
        ["bash", "-n"], input=command, text=True, capture_output=True).stderr


class Page:
    def __init__(self, path):
        text = path.read_text()
        self.blocks = [Block(*found) for found in BLOCK.findall(text)]
        prose = BLOCK.sub("", text)
        self.spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose)]
        self.links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`]+`", "", prose))
        self.anchors = {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                        for title in re.findall(r"^#+ (.+)", prose, re.M)}
