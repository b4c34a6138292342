"""Every command that the manual or a --help shows is run, and all that they name exists.

A page's commands are the lines of its sh blocks, and in other blocks those after "$ ". They run in
order on a stage (harness/stage.py), with the files of tests/e2e/stage; a pid, cgroup or container
in them becomes the stage's. A comment above a block changes that:

    <!-- saved as NAME -->        the block is a file, for the commands that follow
    <!-- tested by test_name -->  that test does what the block shows
    <!-- not run: REASON -->      it needs what no test has
"""

import functools
import re

import pytest

from harness import TOP
from harness.markdown import Block, Page
from harness.stage import Stage
from harness.tracer import run

PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md")), *sorted(TOP.glob("deploy/*.md"))]
each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(TOP)))


@functools.cache
def helps():
    names = re.findall(r"^  ([a-z]+)  ", run("--help").stdout, re.M)
    return {name: run(name, "--help").stdout for name in names}


def flags_of(command):
    return {flag for pair in re.findall(r"^  (?:(-\w),|   ) (--[\w-]+)", helps()[command], re.M)
            for flag in pair if flag}


def check_names(text):
    """Of a command that is not run: our targets, scripts, commands and flags."""
    words = re.sub(r"'[^']*'|\"[^\"]*\"|\s#.*| -- .*| \| .*", "", text, flags=re.S).split()
    first, *rest = words[words[:1] == ["sudo"]:] or [""]
    if first == "make":
        rules = "".join(path.read_text() for path in [TOP / "Makefile", *TOP.glob("tests/*/*.mk")])
        targets = re.findall(r"^([\w.-]+):", rules, re.M)
        assert {word for word in rest if re.fullmatch(r"[a-z][\w.-]*", word)} <= set(targets), text
    elif first.startswith(("tools/", ".ci/")):
        assert list(TOP.glob(first)), text
    elif first in ("tracer", "build/tracer"):
        command = rest[0] if rest and rest[0].isalpha() and rest[0].islower() else "profile"
        assert command in [*helps(), "help"], text
        flags = {word.partition("=")[0] for word in rest if re.match(r"--?[a-zA-Z]", word)}
        assert flags <= flags_of(command.replace("help", "profile")), text


def perform(blocks, stage):
    problems, settings, agent = [], "", None
    for block in blocks:
        if block.remark.startswith("saved as "):
            (stage.folder / block.remark.removeprefix("saved as ")).write_text(block.text)
        for command in runnable(block):
            is_agent = re.search(r"tracer agent\b(?!.*--check)", command)
            if is_agent and agent:
                problems.append(agent.finish())
            example = stage.start(command, settings)
            if is_agent:
                agent = example
            else:
                problems.append(example.finish())
            if re.fullmatch(r"cd .*|export .*|\w+=(\S*|\$\(.*\)|'.*'|\".*\")", command):
                settings += f"{command}\n"
    problems = list(filter(None, problems + [agent and agent.finish()]))
    assert not problems, "\n\n".join(problems)


def runnable(block):
    """Building and testing the project itself is the work of .ci/run."""
    return [command for command in block.commands
            if not block.remark.startswith(("saved as ", "tested by ", "not run: ")) and
            not re.match(r"(sudo )?(make\b|tools/|\.ci/)", command)]


@pytest.fixture
def stage(tmp_path, cgroup, cleanup):
    return Stage(tmp_path / "stage", cgroup, cleanup)


@pytest.mark.parametrize("path", [path for path in PAGES if any(map(runnable, Page(path).blocks))],
                         ids=lambda path: path.name)
def test_commands_of_page_work(path, stage):
    perform(Page(path).blocks, stage)


def test_examples_of_each_help_work(stage):
    blocks = [Block("", "sh", text.partition("\nExamples:\n")[2]) for text in helps().values()]
    assert blocks and all(block.commands for block in blocks)
    perform(blocks, stage)


@pytest.mark.parametrize("command", ["tracer -p 1234 --by nothing", "tracer func -p 1234 no_such",
                                     "touch /usr/written"])
def test_wrong_example_is_caught(stage, command):
    with pytest.raises(AssertionError, match="exited with"):
        perform([Block("", "", f"$ {command}\nits output\n")], stage)


@each_page
def test_page_names_only_what_exists(path):
    page = Page(path)
    tests = "".join(each.read_text() for each in TOP.glob("tests/*/test_*.py"))
    for text in page.spans + [command for block in page.blocks for command in block.commands]:
        check_names(text)
    for block in page.blocks:
        if block.remark.startswith("tested by "):
            assert f"def {block.remark.split()[2]}(" in tests
    for link in page.links:
        file, _, anchor = link.partition("#")
        linked = path.parent / (file or path.name)
        assert linked.exists() and (not anchor or anchor in Page(linked).anchors), link


def test_manual_has_every_command_and_flag():
    usage = (TOP / "docs/usage.md").read_text()
    named = {flag for path in PAGES
             for flag in re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", path.read_text())}
    for command, text in helps().items():
        assert re.search(rf"`tracer \[?{command}\b", usage), command
        for spellings in re.findall(r"^  (?:(-\w),|   ) (--[\w-]+)", text, re.M):
            assert named & set(spellings), f"no page has {spellings[1]} of {command}"
