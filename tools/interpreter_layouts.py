"""Writes the tables of structure layouts in user/runtime/, by compiling an interpreter's headers.

Usage: interpreter_layouts.py python INCLUDE... > user/runtime/python/layouts.inc
       interpreter_layouts.py ruby VERSION:SOURCE:INCLUDE... > user/runtime/ruby/layouts.inc

For Python, INCLUDE is an installed include/python3.N. For Ruby, SOURCE holds vm_core.h of the first
release that the entry is for, and INCLUDE is an installed include/ruby-N.N.0 of the same series.
"""

import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

Fields = dict[str, str]

PRELUDE = """
#include <stddef.h>
#include <stdio.h>
#define AT(type, member) offsetof(type, member)
/* The number of a bit-field's lowest bit, from the start of its structure. */
#define BIT(type, member) ({ static type zero; zero.member = 1; \\
    size_t bit = 0; while (!(((char *)&zero)[bit / 8] >> bit % 8 & 1)) bit++; bit; })
"""


def evaluate(headers: str, folders: list[Path], fields: Fields) -> dict[str, int]:
    lines = "".join(f'printf("%ld\\n", (long)({code}));\n' for code in fields.values())
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "layout"
        subprocess.run(["gcc", "-w", "-O2", "-xc", "-", "-o", program,
                        *(f"-I{each}" for each in folders)],
                       input=f"{headers}{PRELUDE}int main(void) {{\n{lines}}}\n", text=True,
                       check=True)
        return dict(zip(fields, map(int, subprocess.check_output([program]).split())))


def braces(values: dict[str, int]) -> str:
    text = " ".join(f".{name}={value}," for name, value in values.items() if value)
    return "{\n" + textwrap.indent(textwrap.fill(text, 84), "\t\t") + "\n\t}" if text else "{ 0 }"


def python_fields(minor: int) -> Fields:
    """What an interpreter does not publish."""
    fields = {"gil_bytes": "sizeof(struct _gil_runtime_state)",
              "gil_holder": "AT(struct _gil_runtime_state, last_holder)",
              "text_kind_bit": "BIT(PyASCIIObject, state.kind) - 8 * AT(PyASCIIObject, state)",
              "text_wide_extra": "sizeof(PyCompactUnicodeObject) - sizeof(PyASCIIObject)"}
    if minor >= 12:
        fields["first_entry_owner"] = ("FRAME_OWNED_BY_CSTACK" if minor < 14 else
                                       "FRAME_OWNED_BY_INTERPRETER")
    if minor >= 13:
        return fields
    frame = "PyFrameObject" if minor < 11 else "_PyInterpreterFrame"
    fields |= {
        "runtime_interpreters": "AT(_PyRuntimeState, interpreters.head)",
        "interpreter_next": "AT(PyInterpreterState, next)",
        "interpreter_gc": "AT(PyInterpreterState, gc)",
        "gc_collecting": "AT(struct _gc_runtime_state, collecting)",
        "thread_next": "AT(PyThreadState, next)",
        "thread_id": "AT(PyThreadState, thread_id)",
        "frame_code": f"AT({frame}, f_code)",
        "object_type": "AT(PyObject, ob_type)",
        "code_file": "AT(PyCodeObject, co_filename)",
        "code_first_line": "AT(PyCodeObject, co_firstlineno)",
        "code_lines": f"AT(PyCodeObject, {'co_lnotab' if minor < 10 else 'co_linetable'})",
        "text_length": "AT(PyASCIIObject, length)",
        "text_state": "AT(PyASCIIObject, state)",
        "text_data": "sizeof(PyASCIIObject)",
        "bytes_size": "AT(PyVarObject, ob_size)",
        "bytes_data": "AT(PyBytesObject, ob_sval)"}
    if minor < 12:
        fields["runtime_gil"] = "AT(_PyRuntimeState, ceval.gil)"
    else:
        fields |= {"interpreter_gil": "AT(PyInterpreterState, ceval.gil)",
                   "frame_owner": f"AT({frame}, owner)"}
    if minor == 11:
        fields["frame_is_entry"] = f"AT({frame}, is_entry)"
    if minor < 11:
        return fields | {"interpreter_threads": "AT(PyInterpreterState, tstate_head)",
                         "thread_frame": "AT(PyThreadState, frame)",
                         "frame_previous": f"AT({frame}, f_back)",
                         "frame_position": f"AT({frame}, f_lasti)",
                         "code_name": "AT(PyCodeObject, co_name)"}
    return fields | {"interpreter_threads": "AT(PyInterpreterState, threads.head)",
                     "thread_cframe": "AT(PyThreadState, cframe)",
                     "thread_frame": "AT(_PyCFrame, current_frame)",
                     "frame_previous": f"AT({frame}, previous)",
                     "frame_position": f"AT({frame}, prev_instr)",
                     "code_name": "AT(PyCodeObject, co_qualname)",
                     "code_instructions": "AT(PyCodeObject, co_code_adaptive)"}


# From 3.13 on, these are read from the interpreter's own _Py_DebugOffsets.
PUBLISHED = dict(pair.split("=") for pair in """
    runtime_interpreters=runtime_state.interpreters_head interpreter_next=interpreter_state.next
    interpreter_threads=interpreter_state.threads_head interpreter_gc=interpreter_state.gc
    interpreter_gil=interpreter_state.ceval_gil gc_collecting=gc.collecting
    thread_next=thread_state.next thread_id=thread_state.thread_id
    thread_frame=thread_state.current_frame frame_previous=interpreter_frame.previous
    frame_code=interpreter_frame.executable frame_position=interpreter_frame.instr_ptr
    frame_owner=interpreter_frame.owner object_type=pyobject.ob_type code_name=code_object.qualname
    code_file=code_object.filename code_first_line=code_object.firstlineno
    code_lines=code_object.linetable code_instructions=code_object.co_code_adaptive
    text_length=unicode_object.length text_state=unicode_object.state
    text_data=unicode_object.asciiobject_size bytes_size=bytes_object.ob_size
    bytes_data=bytes_object.ob_sval frame_copy=interpreter_frame.tlbc_index
    code_copies=code_object.co_tlbc""".split())


def write_python(folder: Path) -> None:
    found = re.search(r"PY_MINOR_VERSION\s+(\d+)", (folder / "patchlevel.h").read_text())
    assert found, f"{folder} is not Python's"
    minor = int(found[1])
    wanted = ["Python.h", "frameobject.h", "internal/pycore_runtime.h", "internal/pycore_interp.h",
              "internal/pycore_frame.h", "internal/pycore_interpframe_structs.h"]
    headers = "#define Py_BUILD_CORE\n" + "".join(
        f'#include "{name}"\n' for name in wanted if (folder / name).exists())
    published = {name: f"AT(_Py_DebugOffsets, {member})" for name, member in PUBLISHED.items()
                 if minor >= (14 if "tlbc" in member else 13)}
    folders = [folder, folder / "internal"]
    print(f"{{ {minor}, {braces(evaluate(headers, folders, python_fields(minor)))}, "
          f"{braces(evaluate(headers, folders, published))} }},")


def ruby_fields(version: tuple[int, ...]) -> Fields:
    body = "struct rb_iseq_constant_body"
    fields = {
        "context_stack": "AT(rb_execution_context_t, vm_stack)",
        "context_stack_words": "AT(rb_execution_context_t, vm_stack_size)",
        "context_frame": "AT(rb_execution_context_t, cfp)",
        "context_thread": "AT(rb_execution_context_t, thread_ptr)",
        "context_native_top": "AT(rb_execution_context_t, machine.stack_start)",
        "context_native_bytes": "AT(rb_execution_context_t, machine.stack_maxsize)",
        "thread_context": "AT(rb_thread_t, ec)",
        "thread_vm": "AT(rb_thread_t, vm)",
        "thread_unblock": "AT(rb_thread_t, unblock.func)",
        "thread_region": "AT(rb_thread_t, blocking_region_buffer)",
        "frame_bytes": "sizeof(rb_control_frame_t)",
        "frame_pc": "AT(rb_control_frame_t, pc)",
        "frame_iseq": "AT(rb_control_frame_t, iseq)",
        "frame_environment": "AT(rb_control_frame_t, ep)",
        "iseq_body": "AT(rb_iseq_t, body)",
        "body_words": f"AT({body}, iseq_size)",
        "body_instructions": f"AT({body}, iseq_encoded)",
        "body_path": f"AT({body}, location.pathobj)",
        "body_label": f"AT({body}, location.label)",
        "body_lines": f"AT({body}, insns_info.body)",
        "body_line_count": f"AT({body}, insns_info.size)",
        "body_line_index": f"AT({body}, insns_info.succ_index_table)",
        "line_bytes": "sizeof(struct iseq_insn_info_entry)",
        "method_definition": "AT(rb_callable_method_entry_t, def)",
        "method_owner": "AT(rb_callable_method_entry_t, owner)",
        "definition_id": "AT(rb_method_definition_t, original_id)",
        "definition_function": "AT(rb_method_definition_t, body.cfunc.func)",
        "last_operator_id": "tLAST_OP_ID",
        "singleton_flag": "FL_SINGLETON",
        "iseq_type": "imemo_iseq", "method_type": "imemo_ment", "svar_type": "imemo_svar",
        "string_embedded": "AT(struct RString, as.embed.ary)"}
    extension = "RCLASS_EXT_PRIME" if version >= (4,) else "RCLASS_EXT"
    if version >= (3, 3):
        return fields | {"class_path": f"&{extension}(0)->classpath",
                         "class_attached": f"&{extension}(0)->as.singleton_class.attached_object"}
    if version >= (3, 2):
        return fields | {"class_variables": "&RCLASS_EXT(0)->iv_ptr",
                         "vm_shapes": "AT(rb_vm_t, shape_list)",
                         "shape_bytes": "sizeof(rb_shape_t)",
                         "shape_name": "AT(rb_shape_t, edge_name)",
                         "shape_count": "AT(rb_shape_t, next_iv_index)",
                         "shape_parent": "AT(rb_shape_t, parent_id)"}
    return fields | {"string_length_shift": "RSTRING_EMBED_LEN_SHIFT",
                     "class_extension": "AT(struct RClass, ptr)",
                     "class_variables": "AT(rb_classext_t, iv_tbl)",
                     "table_entries": "AT(st_table, entries)",
                     "table_count": "AT(st_table, entries_bound)"}


def write_ruby(argument: str) -> None:
    text, source, include = argument.split(":")
    version = tuple(map(int, text.split(".")))
    headers = "".join(f'#include "{name}"\n'
                      for name in ["ruby.h", "vm_core.h", "iseq.h", "internal/class.h"])
    headers += ("_Static_assert(offsetof(rb_method_definition_t, method_serial) == "
                'offsetof(rb_method_definition_t, original_id) + 8, "RUBY_SERIAL_AFTER_ID");\n')
    folders = [Path(source), Path(include), *Path(include).glob("x86_64-linux*")]
    print(f"{{ {{ {text.replace('.', ', ')} }}, "
          f"{braces(evaluate(headers, folders, ruby_fields(version)))} }},")


def main(language: str, arguments: list[str]) -> None:
    print("/* Written by tools/interpreter_layouts.py. */")
    for argument in arguments:
        if language == "python":
            write_python(Path(argument))
        else:
            write_ruby(argument)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
