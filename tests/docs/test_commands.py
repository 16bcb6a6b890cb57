"""The manual's commands and flags are those of the real programs."""

import argparse
import importlib
import re
import shlex
from pathlib import Path

import pytest

import edged.cli
import edged.train.cli

ROOT = Path(__file__).parents[2]
PROGRAMS = {"edged": edged.cli, "edged-train": edged.train.cli}


@pytest.fixture(scope="module")
def parsers():
    """By command, such as "edged run"."""
    found = {}
    for program, package in PROGRAMS.items():
        for name in package.COMMANDS:
            parser = argparse.ArgumentParser(f"{program} {name}", allow_abbrev=False)
            importlib.import_module(f"{package.__name__}.{name}").add_arguments(parser)
            found[parser.prog] = parser
    return found


def flags_by_command(command, parser):
    """A command that is nothing without one of its actions has no entry of its own."""
    actions = [a for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
    if not any(action.required for action in actions):
        flags = {flag for action in parser._actions for flag in action.option_strings}
        yield command, flags - {"-h", "--help"}
    for action in actions:
        for name, inner in action.choices.items():
            yield from flags_by_command(f"{command} {name}", inner)


def test_the_reference_lists_just_the_real_commands_and_flags(parsers):
    text = (ROOT / "docs/commands.md").read_text()
    rows = re.findall(r"^\| `(edged[a-z -]*)[^|]*\|[^|]*\|(.*)\|$", text, re.MULTILINE)
    listed = {command.strip(): set(re.findall(r"--[\w-]+", flags)) for command, flags in rows}
    real = dict(entry for item in parsers.items() for entry in flags_by_command(*item))
    assert listed == real


def test_every_example_is_a_command_that_parses(parsers):
    """An example is a line of a code block, after any prompt, `sudo` or pipe."""
    pattern = r"^(?: {4,}(?:\$ |.*\| )?)?(?:sudo )?(edged(?:-train)? .*)"
    examples = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        blocks = re.findall(r"^```sh\n(.*?)^```|^( {4}[^\n]*)", page.read_text(), re.M | re.S)
        examples += re.findall(pattern, "\n".join(map("".join, blocks)), re.MULTILINE)
    assert len(examples) > 40
    for example in examples:
        program, name, *arguments = shlex.split(example.partition(" > ")[0], comments=True)
        try:
            parsers[f"{program} {name}"].parse_args(arguments)
        except SystemExit:
            pytest.fail(f"this does not parse: {example}")
