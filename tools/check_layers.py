"""Checks that the folders of user/ include each other only as docs/architecture.md allows.

A row of its table may name only folders of earlier rows, so there can be no cycle. What those
folders may use, it may use too.
"""

import re
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
TABLE = "docs/architecture.md"
LIBBPF_USERS = ("kernel", "collect", "uprobe", "source", "session")


def read_table(problems: list[str]) -> dict[str, set[str]]:
    allowed: dict[str, set[str]] = {}
    text = (TOP / TABLE).read_text()
    for folder, uses in re.findall(r"^\| `user/([\w/]+)/` \|.*\|(.*)\|$", text, re.M):
        named = list(allowed) if uses.strip().startswith("all") else re.findall(r"`([\w/]+)`", uses)
        problems += [f"{TABLE}: {folder} may not use {each}, which has no row above it"
                     for each in named if each not in allowed]
        allowed[folder] = {folder}.union(*(allowed.get(each, set()) for each in named))
    return allowed


def row_of(path: str) -> str:
    """For a path below user/. The runtimes lie above the unwinder, which calls their interface."""
    is_above = re.match(r"runtime/(\w+/|stacks\.|codes\.)", path)
    return "runtime/NAME" if is_above else path.split("/")[0]


def check_file(path: Path, allowed: dict[str, set[str]]) -> list[str]:
    name = path.relative_to(TOP)
    folder = row_of(str(name.relative_to("user")))
    if folder not in allowed:
        return [f"{name}: give user/{folder}/ a row in {TABLE}"]
    problems = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        used = re.match(r'#\s*include "([^"]+/[^"]+)"', line)
        if used and row_of(used[1]) not in allowed[folder]:
            problems.append(f"{name}:{number}: {folder} may not use {used[1]}; see {TABLE}")
        if re.match(r"#\s*include <bpf/", line) and folder not in LIBBPF_USERS:
            problems.append(f"{name}:{number}: {folder} may not use libbpf")
    return problems


def main() -> int:
    problems: list[str] = []
    allowed = read_table(problems)
    for path in sorted(TOP.glob("user/**/*.[ch]")):
        problems += check_file(path, allowed)
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
