"""Prints a compilation database. Usage: compile_commands.py SOURCE... -- COMPILER FLAG..."""

import json
import os
import sys


def main(arguments: list[str]) -> None:
    split = arguments.index("--")
    sources, command = arguments[:split], arguments[split + 1:]
    entries = [{"directory": os.getcwd(), "file": source, "arguments": [*command, "-c", source]}
               for source in sources]
    json.dump(entries, sys.stdout, indent=1)


if __name__ == "__main__":
    main(sys.argv[1:])
