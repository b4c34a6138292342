"""Prints the manual page or a shell's completion, made from what tracer's --help says.

Usage: from_help.py TRACER TEMPLATE. In the template, @NAME@ stands for what PARTS[NAME] gives.
"""

import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

OPTION = re.compile(r"^  (?:(-\w), | {4})(--[\w-]+)(?: (\S+))?  +(.+)"
                    r"(?:\n +one of: ((?:.*,\n)*.*))?", re.M)
# By what the help calls a value: a case in bash's template, and an action of zsh's.
COMPLETERS = {"FILE": ("file", "_files"), "DIR": ("folder", "_files -/"),
              "PID[,PID]": ("pid", "_sequence _pids"), "--cgroup": ("folder", "_files -/"),
              "--user": ("user", "_users")}


@dataclass(frozen=True)
class Option:
    letter: str
    name: str
    value: str
    help: str
    choices: str

    @property
    def spellings(self) -> list[str]:
        return [each for each in (self.letter, self.name) if each]

    @property
    def names_of_values(self) -> str:
        listed = self.value if "|" in self.value else self.choices
        return " ".join(re.findall(r"[\w-]+", listed))

    @property
    def completers(self) -> tuple[str, str]:
        if self.names_of_values:
            return self.names_of_values, f"({self.names_of_values})"
        return COMPLETERS.get(self.name, COMPLETERS.get(self.value, ("anything", " ")))


@dataclass
class Command:
    name: str
    operands: str
    summary: str
    options: list[Option]
    examples: list[str]


def ask(*words: str) -> str:
    return subprocess.check_output([sys.argv[1], *words], text=True)


def read_command(name: str) -> Command:
    text, _, examples = ask(name, "--help").partition("\nExamples:\n")
    usage, summary = text.splitlines()[:2]
    return Command(name, usage.partition(f" {name} ")[2], summary,
                   [Option(*found) for found in OPTION.findall(text)],
                   [line.removeprefix("  ") for line in examples.splitlines()])


def read_commands() -> list[Command]:
    listing = ask("--help").split("Commands:\n")[1].split("\n\n")[0]
    return [read_command(line.split()[0]) for line in listing.splitlines()]


def roff(text: str) -> str:
    escapes = {"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "^": r"\(ha", "~": r"\(ti"}
    return r"\&" + "".join(escapes.get(character, character) for character in text)


def man_option(option: Option, users: str = "") -> str:
    heading = ", ".join(rf"\fB{roff(each)}\fR" for each in option.spellings)
    lines = [".TP", heading + rf" \fI{roff(option.value)}\fR" * bool(option.value),
             roff(option.help[0].upper() + option.help[1:].removesuffix(".") + ".")]
    if option.choices:
        lines.append(roff(f"One of: {' '.join(option.choices.split())}."))
    return "\n".join(lines + [".br", users] * bool(users))


def users_of(option: Option, commands: list[Command]) -> list[str]:
    return [command.name for command in commands if option in command.options]


def man_commands(commands: list[Command]) -> str:
    lines = []
    for command in commands:
        lines += [f".SS {roff(f'tracer {command.name} {command.operands}')}", roff(command.summary),
                  *(man_option(option) for option in command.options
                    if users_of(option, commands) == [command.name]),
                  ".PP", ".EX", *map(roff, command.examples), ".EE"]
    return "\n".join(lines)


def man_options(commands: list[Command]) -> str:
    entries = []
    for option in dict.fromkeys(option for command in commands for option in command.options):
        users = users_of(option, commands)
        others = [command.name for command in commands if command.name not in users]
        remark = f"For {', '.join(users)}." if len(users) <= len(others) else \
            f"Not for {', '.join(others)}." * bool(others)
        if len(users) > 1:
            entries.append(man_option(option, remark))
    return "\n".join(entries)


def bash_table(entries: dict[str, str]) -> str:
    return "\n\t\t".join(f"[{shlex.quote(key)}]={shlex.quote(value)}"
                         for key, value in entries.items())


def bash_options(commands: list[Command]) -> str:
    return bash_table({command.name: " ".join(option.name for option in command.options)
                       for command in commands})


def bash_values(commands: list[Command]) -> str:
    return bash_table({spelling: option.completers[0]
                       for command in commands for option in command.options if option.value
                       for spelling in option.spellings})


def zsh_escaped(text: str) -> str:
    return re.sub(r"([][:\\])", r"\\\1", text)


def zsh_specs(option: Option) -> list[str]:
    value = f":{zsh_escaped(option.value)}:{option.completers[1]}" * bool(option.value)
    return [f"*{spelling}{('=' if spelling == option.name else '+') * bool(value)}"
            f"[{zsh_escaped(option.help)}]{value}" for spelling in option.spellings]


def zsh_options(commands: list[Command]) -> str:
    return "\n".join(
        f"{command.name}) specs=(\n" +
        "".join(f"\t{shlex.quote(spec)}\n" for each in command.options for spec in zsh_specs(each))
        + ") ;;" for command in commands)


PARTS: dict[str, Callable[[list[Command]], str]] = {
    "VERSION": lambda commands: ask("--version").strip(),
    "DATE": lambda commands: time.strftime(
        "%F", time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH", time.time())))),
    "DEFAULT_COMMAND": lambda commands: commands[0].name,
    "FILE_COMMANDS": lambda commands: " ".join(
        command.name for command in commands if "FILE" in command.operands),
    "MAN_COMMANDS": man_commands,
    "MAN_OPTIONS": man_options,
    "BASH_OPTIONS": bash_options,
    "BASH_VALUES": bash_values,
    "ZSH_COMMANDS": lambda commands: "\n\t".join(
        shlex.quote(f"{command.name}:{command.summary}") for command in commands),
    "ZSH_OPTIONS": zsh_options,
}


def main() -> None:
    commands = read_commands()
    sys.stdout.write(re.sub(r"@([A-Z_]+)@", lambda found: PARTS[found[1]](commands),
                            Path(sys.argv[2]).read_text()))


if __name__ == "__main__":
    main()
