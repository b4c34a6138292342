"""Writes the table of PHP's structure layouts, by compiling its headers.

Usage: php_layouts.py INCLUDE... > user/runtime/php/layouts.inc

INCLUDE is what `php-config --include-dir` prints.
"""

import re
import sys
from pathlib import Path

from interpreter_layouts import Fields, braces, evaluate

HEADERS = ["main/php.h", "Zend/zend_generators.h", "Zend/zend_fibers.h"]
# bpf/runtime/php.h has these as constants, for they are the same in every version.
CONSTANTS = {
    "AT(zend_execute_data, opline)": 0, "AT(zend_execute_data, return_value)": 16,
    "AT(zend_execute_data, func)": 24, "AT(zend_execute_data, This.value)": 32,
    "AT(zend_execute_data, This.u1.type_info)": 40, "AT(zend_execute_data, prev_execute_data)": 48,
    "sizeof(zend_op)": 32, "AT(zend_op, extended_value)": 20, "AT(zend_op, lineno)": 24,
    "AT(zend_op, opcode)": 28, "AT(zend_string, h)": 8, "AT(zend_string, len)": 16,
    "AT(zend_string, val)": 24, "AT(zend_class_entry, name)": 8, "AT(zend_function, type)": 0,
    "AT(zend_function, common.function_name)": 8, "AT(zend_function, common.scope)": 16,
    "ZEND_CALL_TOP": 1 << 17, "ZEND_CALL_GENERATOR": 1 << 24, "sizeof(zend_generator) <= 512": 1,
    "ZEND_INTERNAL_FUNCTION": 1, "ZEND_USER_FUNCTION": 2, "ZEND_EVAL_CODE": 4}
# Neither Debian nor conda-forge has 8.3. These offsets are those of the declarations that the
# profiler reli-prof keeps for it; its declarations for 8.2 agree with the headers of 8.2.
CHANGED_IN_8_3 = {"function_ops": 80, "function_op_count": 76, "function_file": 144,
                  "function_first_line": 152, "globals_main_context": 1648, "globals_context": 1656}


def fields_of(version: tuple[int, int]) -> Fields:
    fields = {
        "globals_frame": "AT(zend_executor_globals, current_execute_data)",
        "globals_throwing_op": "AT(zend_executor_globals, opline_before_exception)",
        "function_handler": "AT(zend_internal_function, handler)",
        "function_ops": "AT(zend_op_array, opcodes)",
        "function_op_count": "AT(zend_op_array, last)",
        "function_file": "AT(zend_op_array, filename)",
        "function_first_line": "AT(zend_op_array, line_start)",
        "generator_frame": "AT(zend_generator, execute_data)",
        "generator_parent": "AT(zend_generator, node.parent)",
        "generator_child_count": "AT(zend_generator, node.children)",
        "generator_child":
            f"AT(zend_generator, node.child.single{'.child' if version < (8, 1) else ''})"}
    if version >= (8, 1):
        fields |= {"globals_main_context": "AT(zend_executor_globals, main_fiber_context)",
                   "globals_context": "AT(zend_executor_globals, current_fiber_context)",
                   "context_stack": "AT(zend_fiber_context, stack)",
                   "context_caller": "AT(zend_fiber, caller) - AT(zend_fiber, context)"}
    if version >= (8, 4):
        fields["first_frameless_opcode"] = "ZEND_FRAMELESS_ICALL_0"
    return fields


def write(folder: Path) -> None:
    found = re.search(r'PHP_VERSION "(\d+)\.(\d+)', (folder / "main/php_version.h").read_text())
    assert found, f"{folder} is not PHP's"
    version = int(found[1]), int(found[2])
    headers = "#define _GNU_SOURCE\n" + "".join(
        f'#include "{name}"\n' for name in HEADERS if (folder / name).exists())
    folders = [folder, folder / "main", folder / "Zend", folder / "TSRM"]
    constants = evaluate(headers, folders, {code: code for code in CONSTANTS})
    assert constants == CONSTANTS, f"changed: {constants.items() - CONSTANTS.items()}"
    layout = evaluate(headers, folders, fields_of(version))
    print(f'{{ "{version[0]}.{version[1]}.", {braces(layout)} }},')
    if version == (8, 2):
        print(f'{{ "8.3.", {braces(layout | CHANGED_IN_8_3)} }},')


if __name__ == "__main__":
    print("/* Written by tools/php_layouts.py. */")
    for argument in sys.argv[1:]:
        write(Path(argument))
