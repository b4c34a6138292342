"""Fails if a program in a BPF object needs too much stack, or nests its calls too deep.

Usage: check_bpf_stack.py [-v] OBJECT. With -v it prints every program's deepest chain of calls.

The kernel allows 512 bytes and 8 frames, and refuses a program only as it is loaded, perhaps only
with certain options. We count as Linux 6.1 does, which rounds each frame up to 32 bytes, and we
keep a reserve, since another clang may need a little more.
"""

import struct
import sys
from dataclasses import dataclass, field
from pathlib import Path

MAX_BYTES = 384
MAX_FRAMES = 8
FRAME_STEP = 32

INSTRUCTION = struct.Struct("<BBhi")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QII")
SHT_SYMTAB, SHT_REL, STT_FUNC = 2, 9, 2
FRAME_POINTER = 10
CALL, LOAD_64, MOVE, ADD_CONSTANT = 0x85, 0x18, 0xbf, 0x07
CLASS_LOAD, CLASS_STORE_CONSTANT, CLASS_STORE = 1, 2, 3

Place = tuple[int, int]  # a section's number, and an offset in it


@dataclass
class Function:
    name: str
    is_program: bool
    stack_bytes: int = 0
    callees: set[Place] = field(default_factory=set)


def scan(function: Function, code: bytes, start: Place, relocated: dict[Place, Place]) -> None:
    """Finds the lowest address that it uses below the frame pointer, and all that it calls."""
    copy_of_frame_pointer = None
    for index, (opcode, registers, offset, constant) in enumerate(INSTRUCTION.iter_unpack(code)):
        destination, source = registers & 15, registers >> 4
        here = (start[0], start[1] + 8 * index)
        base = {CLASS_LOAD: source, CLASS_STORE: destination, CLASS_STORE_CONSTANT: destination}
        if base.get(opcode & 7) == FRAME_POINTER:
            function.stack_bytes = max(function.stack_bytes, -offset)
        elif opcode == ADD_CONSTANT and destination == copy_of_frame_pointer:
            function.stack_bytes = max(function.stack_bytes, -constant)
        elif opcode == CALL and source == 1:
            section, target = relocated.get(here, here)
            function.callees.add((section, target + 8 * (constant + 1)))
        elif opcode == LOAD_64 and here in relocated:
            # This takes the address of a variable, or of a function that a helper will call.
            function.callees.add((relocated[here][0], relocated[here][1] + constant))
        copy_of_frame_pointer = destination if (opcode, source) == (MOVE, FRAME_POINTER) else None


def read_functions(image: bytes) -> dict[Place, Function]:
    table_at, count, names_number = struct.unpack_from("<40xQ12xHH", image)
    headers = list(SECTION.iter_unpack(image[table_at:table_at + count * SECTION.size]))
    contents = [image[header[4]:header[4] + header[5]] for header in headers]

    def text(table: int, offset: int) -> str:
        return contents[table][offset:contents[table].index(0, offset)].decode()

    symbols_number = [header[1] for header in headers].index(SHT_SYMTAB)
    symbols = list(SYMBOL.iter_unpack(contents[symbols_number]))
    relocated = {(header[7], offset): (symbols[symbol][3], symbols[symbol][4])
                 for header, content in zip(headers, contents) if header[1] == SHT_REL
                 for offset, _, symbol in RELOCATION.iter_unpack(content)}
    functions = {}
    for name, kind, _, section, start, size in symbols:
        if kind & 15 == STT_FUNC:
            function = Function(text(headers[symbols_number][6], name),
                                text(names_number, headers[section][0]) != ".text")
            scan(function, contents[section][start:start + size], (section, start), relocated)
            functions[section, start] = function
    return functions


def frame_bytes(function: Function) -> int:
    return -(-max(function.stack_bytes, 1) // FRAME_STEP) * FRAME_STEP


def chain_bytes(chain: list[Function]) -> int:
    return sum(map(frame_bytes, chain))


def chains_from(function: Function, functions: dict[Place, Function]) -> list[list[Function]]:
    tails = [chain for place in function.callees & functions.keys()
             for chain in chains_from(functions[place], functions)]
    return [[function, *tail] for tail in tails or [[]]]


def describe(chain: list[Function]) -> str:
    return " > ".join(f"{each.name} ({each.stack_bytes})" for each in chain)


def main() -> int:
    path = sys.argv[-1]
    functions = read_functions(Path(path).read_bytes())
    problems = []
    for program in (each for each in functions.values() if each.is_program):
        chains = chains_from(program, functions)
        largest, longest = max(chains, key=chain_bytes), max(chains, key=len)
        if "-v" in sys.argv:
            print(f"{chain_bytes(largest)} bytes, {len(longest)} frames: {describe(largest)}")
        if chain_bytes(largest) > MAX_BYTES:
            problems.append(f"needs {chain_bytes(largest)} bytes of stack, and may use "
                            f"{MAX_BYTES}: {describe(largest)}")
        if len(longest) > MAX_FRAMES:
            problems.append(f"nests more than {MAX_FRAMES} calls: {describe(longest)}")
    for problem in problems:
        print(f"{path}: {problem}", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
