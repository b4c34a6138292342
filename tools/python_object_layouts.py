"""Writes the layouts of the CPython objects that lead to tasks, by compiling its headers.

Usage: python_object_layouts.py INCLUDE... > user/runtime/python/object_layouts.inc

INCLUDE is an installed include/python3.N, or include/python3.Nt for a free-threaded build.
"""

import re
import sys
from pathlib import Path

from interpreter_layouts import Fields, braces, evaluate

MEMBERS = dict(pair.split("=") for pair in """
    type_name=PyTypeObject.tp_name type_size=PyTypeObject.tp_basicsize
    type_flags=PyTypeObject.tp_flags type_base=PyTypeObject.tp_base
    type_dict_offset=PyTypeObject.tp_dictoffset type_shared_keys=PyHeapTypeObject.ht_cached_keys
    dict_keys=PyDictObject.ma_keys dict_values=PyDictObject.ma_values
    keys_index_bits=PyDictKeysObject.dk_log2_index_bytes keys_kind=PyDictKeysObject.dk_kind
    keys_count=PyDictKeysObject.dk_nentries keys_indices=PyDictKeysObject.dk_indices
    values_items=PyDictValues.values set_mask=PySetObject.mask set_table=PySetObject.table
    list_items=PyListObject.ob_item tuple_items=PyTupleObject.ob_item
    module_dict=PyModuleObject.md_dict weakref_object=PyWeakReference.wr_object
    method_function=PyMethodObject.im_func method_self=PyMethodObject.im_self
    builtin_self=PyCFunctionObject.m_self function_name=PyFunctionObject.func_name
    generator_state=PyGenObject.gi_frame_state generator_frame=PyGenObject.gi_iframe
    frame_object_frame=PyFrameObject.f_frame frame_globals=_PyInterpreterFrame.f_globals
    frame_locals=_PyInterpreterFrame.localsplus code_local_count=PyCodeObject.co_nlocalsplus
    code_stack_size=PyCodeObject.co_stacksize""".split())
HEADERS = ["runtime", "interp", "frame", "interpframe_structs", "dict", "moduleobject", "object"]


def fields_of(minor: int) -> Fields:
    fields = {name: "AT({}, {})".format(*member.split(".")) for name, member in MEMBERS.items()}
    fields |= {"header_bytes": "sizeof(PyObject)",
               "managed_dict_below": "-MANAGED_DICT_OFFSET" if minor >= 13 else "24",
               "state_created": "FRAME_CREATED", "state_executing": "FRAME_EXECUTING"}
    if minor >= 13:
        fields["values_are_valid"] = "AT(PyDictValues, valid)"
        fields["published_modules"] = "AT(_Py_DebugOffsets, interpreter_state.imports_modules)"
    else:
        fields["interpreter_modules"] = \
            f"AT(PyInterpreterState, {'modules' if minor == 11 else 'imports.modules'})"
    if minor >= 14:
        return fields | {"frame_stack_pointer": "AT(_PyInterpreterFrame, stackpointer)"}
    return fields | {"frame_stack_top": "AT(_PyInterpreterFrame, stacktop)"}


def write_layout(folder: Path) -> None:
    found = re.fullmatch(r"python3\.(\d+)(t?)", folder.name)
    assert found, f"{folder} is not Python's"
    wanted = ["Python.h", *(f"internal/pycore_{name}.h" for name in HEADERS)]
    headers = "#define Py_BUILD_CORE\n" + "".join(
        f'#include "{name}"\n' for name in wanted if (folder / name).exists())
    values = evaluate(headers, [folder, folder / "internal"], fields_of(int(found[1])))
    print(f"{{ {found[1]}, {'true' if found[2] else 'false'}, {braces(values)} }},")


if __name__ == "__main__":
    print("/* Written by tools/python_object_layouts.py. */")
    for argument in sys.argv[1:]:
        write_layout(Path(argument))
