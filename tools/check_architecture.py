"""Checks that only an architecture's own files know which processor tracer runs on.

The runtimes are exempt: how a language's compiler uses registers is known only in its folder.
"""

import re
import sys
from pathlib import Path

from check_languages import without_comments

TOP = Path(__file__).resolve().parents[1]
# obstacle.c names the processors of the files that tracer refuses.
EXEMPT = re.compile(r"user/(arch|runtime)/\w+/|bpf/(arch|runtime)/|user/elf/obstacle\.c")
EVERYWHERE = {"REG_SP", "REG_FP", "REG_PC", "REG_COUNT"}
LEAKS = [
    (r"(?i:x86|amd64|aarch64|arm64|zydis|capstone)|\bEM_[A-Z]", "names a processor"),
    (r"\bregs(->|\.)\w+", "reads struct pt_regs"),
    (r"\b1U? << REG_\w+", "is a mask of only 32 registers; use REGISTER_BIT()"),
    (r"#define \w*(?<!HUGE_)PAGE_(BYTES|SIZE)", "fixes the page size; use getpagesize()"),
]


def main() -> int:
    registers = {name for path in TOP.glob("user/arch/*/registers.h")
                 for name in re.findall(r"\bREG_\w+", path.read_text())} - EVERYWHERE
    leaks = [*LEAKS, (rf"\b({'|'.join(registers)})\b", "is a register of one processor")]
    problems = 0
    for path in sorted(path for folder in ("user", "bpf", "include", "vmlinux")
                       for path in (TOP / folder).rglob("*.[ch]")):
        name = str(path.relative_to(TOP))
        lines = [] if EXEMPT.match(name) else without_comments(path.read_text()).splitlines()
        for number, line in enumerate(lines, 1):
            for pattern, complaint in leaks:
                if found := re.search(pattern, line):
                    problems += 1
                    print(f"{name}:{number}: '{found[0]}' {complaint}; see "
                          "user/arch/architecture.h", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
