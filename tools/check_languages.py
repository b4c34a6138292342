"""Checks that no code names a language, outside the runtimes' own folders and the two lists.

Comments may, as examples. So may the sample commands in --help, and pprof's own name for a kind of
profile.
"""

import re
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
EXEMPT = re.compile(r"user/runtime/(\w+/|list\.c)|bpf/runtime/|user/legacy/")
# Besides the names of the runtimes' folders.
SYNONYMS = {"cpython", "cruby", "yjit", "golang", "goroutine", "goroutines", "jvm", "hotspot",
            "javascript", "nodejs", "deno", "perl", "lua"}
# These are everyday words too, and count only where they cannot be meant as such.
AMBIGUOUS = {"go": r"\bGo\b(?!-)|(?<![A-Z])GO_|_GO\b|\bgo_|\bis_go\b|\"go\"",
             "node": r"\"Node\b|\bis_node\b|runtime/node|\bv8_|\bV8"}
COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\')|/\*.*?\*/|//[^\n]*', re.S)
ALLOWED = re.compile(r'"  (sudo )?tracer |after_prefix\(name, "goroutine"\)')


def without_comments(text: str) -> str:
    return COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)


def main() -> int:
    folders = {path.name for path in (TOP / "user/runtime").iterdir() if path.is_dir()}
    words = "|".join((folders | SYNONYMS) - AMBIGUOUS.keys())
    pattern = re.compile("|".join([f"(?i:(?<![a-z])({words})(?![a-z]))", *AMBIGUOUS.values()]))
    problems = 0
    for path in sorted(path for folder in ("user", "bpf", "include")
                       for path in (TOP / folder).rglob("*") if path.suffix in (".c", ".h", ".js")):
        name = str(path.relative_to(TOP))
        if EXEMPT.match(name):
            continue
        for number, line in enumerate(without_comments(path.read_text()).splitlines(), 1):
            found = pattern.search(line)
            if found and not ALLOWED.search(line):
                problems += 1
                print(f"{name}:{number}: '{found[0]}' names a language; put what depends on it "
                      "behind user/runtime/runtime.h", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
