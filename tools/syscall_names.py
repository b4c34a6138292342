"""Writes an architecture's syscall_names.inc from Linux's headers, as its compiler sees them.

Usage: syscall_names.py NAME [COMPILER_FLAG...] > user/arch/NAME/syscall_names.inc
"""

import re
import subprocess
import sys
import textwrap

# Calls that are newer than Debian 12's headers. From 424 on, all tables have the same numbers.
ONLY_X86_64 = {335: "uretprobe", 336: "uprobe"}
SHARED = dict(enumerate("""
    cachestat fchmodat2 map_shadow_stack futex_wake futex_wait futex_requeue statmount listmount
    lsm_get_self_attr lsm_set_self_attr lsm_list_modules mseal setxattrat getxattrat listxattrat
    removexattrat open_tree_attr file_getattr file_setattr listns rseq_slice_yield
    """.split(), 451))


def numbers(machine: str, header: str) -> dict[int, str]:
    macros = subprocess.check_output(
        [f"{machine}-linux-gnu-gcc", *sys.argv[2:], "-E", "-dM", "-include", f"asm/{header}", "-xc",
         "/dev/null"], text=True)
    # The generic table gives some numbers by way of another macro.
    for name, number in re.findall(r"#define (__NR3264_\w+) (\d+)", macros):
        macros = macros.replace(f" {name}\n", f" {number}\n")
    pattern = r"#define __NR_(?!syscalls|arch_specific)(\w+) (?:\(__X32_SYSCALL_BIT \+ )?(\d+)"
    return {int(number): name for name, number in re.findall(pattern, macros)}


def write_table(name: str, table: dict[int, str]) -> None:
    entries = [f'"{call}",' if number - 1 in table else f'[{number}]="{call}",'
               for number, call in sorted(table.items())]
    print(f"\nstatic const char *const {name}[] = {{")
    print(textwrap.indent(textwrap.fill(" ".join(entries), 92), "\t"))
    print("};")


def main(machine: str) -> None:
    print("/* Written by tools/syscall_names.py. */")
    if machine != "x86_64":
        write_table("names_64", {**SHARED, **numbers(machine, "unistd.h")})
        return
    x32 = numbers(machine, "unistd_x32.h")
    write_table("names_64", {**ONLY_X86_64, **SHARED, **numbers(machine, "unistd_64.h")})
    write_table("names_32", {**SHARED, **numbers(machine, "unistd_32.h")})
    write_table("names_only_x32", {number: call for number, call in x32.items() if number >= 512})


if __name__ == "__main__":
    main(sys.argv[1])
