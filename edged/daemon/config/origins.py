"""Where settings come from: the config file, `EDGED_` variables and flags. Nothing is checked."""

import argparse
import difflib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from edged.base import folders
from edged.base.text import printable
from edged.base.toml import read_toml
from edged.daemon.config.schema import KEYS, OWN_KEYS, TABLES

FLAGS = {
    "name": "name",
    "model": "model",
    "features": "features",
    "numerics": "numerics",
    "state_dir": "state_dir",
    "input": "input.source",
    "broker": "mqtt.url",
}
_SHOWN_KEY_LENGTH = 100
_NEAR_MISS = 0.85


class Setting(NamedTuple):
    """`where` names it for the user. `folder`, for its relative paths, is None outside a file.

    A key of `[inputs.NAME]` goes by its usual name, such as `input.source`, and has that `input`.
    """

    key: str
    value: Any
    where: str
    folder: Path | None = None
    input: str | None = None

    @property
    def is_from_file(self) -> bool:
        return self.folder is not None

    def absolute(self, path: str) -> str:
        return str((self.folder or Path.cwd()) / os.path.expanduser(path))  # noqa: PTH111


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="the TOML config file")
    parser.add_argument("--state-dir", metavar="DIR", help="the daemon's state folder")


def config_file(args: argparse.Namespace) -> Path | None:
    """A file that the user has named must exist. The usual one need not."""
    path, named = folders.config_file(args.config), args.config or os.environ.get("EDGED_CONFIG")
    return path if named or os.access(path, os.F_OK) else None


def from_file(path: Path | None) -> Iterator[Setting]:
    if path is None:
        return

    def setting(key: str, value: Any, shown: str, input_name: str | None = None) -> Setting:
        where = f"{path}: {printable(shown[:_SHOWN_KEY_LENGTH])}"
        return Setting(key, value, where, path.parent, input_name)

    for name, content in read_toml(path, "config file").items():
        if name == "inputs" and _holds_tables(content):
            for input_name, table in content.items():
                # An empty table is an input too: the default microphone.
                for key, value in (table or {"source": ""}).items():
                    yield setting(_usual_key(key), value, f"inputs.{input_name}.{key}", input_name)
        elif name in TABLES and isinstance(content, dict):
            for key, value in content.items():
                yield setting(f"{name}.{key}", value, f"{name}.{key}")
        else:
            yield setting(name, content, name)


def from_environment(input_names: list[str]) -> Iterator[Setting]:
    """Variables that look like no key at all are left to other programs."""
    spellings = {name.lower(): name for name in input_names}
    for variable, text in sorted(os.environ.items()):
        if not variable.startswith("EDGED_"):
            continue
        key = variable.removeprefix("EDGED_").lower().replace("__", ".")
        match key.split("."):
            case ["inputs", name, own]:
                yield Setting(_usual_key(own), text, variable, input=spellings.get(name, name))
            case [word] if not _is_near_a_key(word):
                pass
            case _:
                yield Setting(key, text, variable)


def from_flags(args: argparse.Namespace) -> Iterator[Setting]:
    for flag, key in FLAGS.items():
        if (value := getattr(args, flag, None)) is not None:
            value = str(value) if isinstance(value, Path) else value
            yield Setting(key, value, f"--{flag.replace('_', '-')}")


def _holds_tables(content: object) -> bool:
    return isinstance(content, dict) and all(isinstance(table, dict) for table in content.values())


def _usual_key(key: str) -> str:
    return key if key in OWN_KEYS else f"input.{key}"


def _is_near_a_key(word: str) -> bool:
    return word in FLAGS or bool(difflib.get_close_matches(word, KEYS, cutoff=_NEAR_MISS))
