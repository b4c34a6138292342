"""Writes user/arch/x86_64/syscall_names.inc from Linux's headers.

Usage: syscall_names.py /usr/include/x86_64-linux-gnu/asm > user/arch/x86_64/syscall_names.inc
"""

import re
import sys
import textwrap
from pathlib import Path

# Calls that are newer than Debian 12's headers. From 424 on, all tables have the same numbers.
ONLY_64_BIT = {335: "uretprobe", 336: "uprobe"}
SHARED = dict(enumerate("""
    cachestat fchmodat2 map_shadow_stack futex_wake futex_wait futex_requeue statmount listmount
    lsm_get_self_attr lsm_set_self_attr lsm_list_modules mseal setxattrat getxattrat listxattrat
    removexattrat open_tree_attr file_getattr file_setattr listns rseq_slice_yield
    """.split(), 451))


def numbers(header: Path) -> dict[int, str]:
    pattern = r"#define __NR_(\w+) (?:\(__X32_SYSCALL_BIT \+ )?(\d+)"
    return {int(number): name for name, number in re.findall(pattern, header.read_text())}


def write_table(name: str, table: dict[int, str]) -> None:
    entries = [f'"{call}",' if number - 1 in table else f'[{number}]="{call}",'
               for number, call in sorted(table.items())]
    print(f"\nstatic const char *const {name}[] = {{")
    print(textwrap.indent(textwrap.fill(" ".join(entries), 92), "\t"))
    print("};")


def main(folder: Path) -> None:
    x32 = numbers(folder / "unistd_x32.h")
    print("/* Written by tools/syscall_names.py. */")
    write_table("names_64", {**ONLY_64_BIT, **SHARED, **numbers(folder / "unistd_64.h")})
    write_table("names_32", {**SHARED, **numbers(folder / "unistd_32.h")})
    write_table("names_only_x32", {number: call for number, call in x32.items() if number >= 512})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
