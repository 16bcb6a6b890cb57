"""The settings of a daemon: the TOML file, under `EDGED_` variables, under flags."""

import argparse
import difflib
import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import msgspec
from msgspec.structs import fields, replace

from edged.base import folders
from edged.errors import UsageError, did_you_mean
from edged.inputs.capture.settings import InputSettings
from edged.outputs.mqtt.settings import MqttSettings
from edged.outputs.web.settings import WebSettings

MAX_BYTES = 1 << 20
TABLES: dict[str, Any] = {"input": InputSettings, "mqtt": MqttSettings, "web": WebSettings}
FLAGS = {
    "name": "name",
    "model": "model",
    "features": "features",
    "numerics": "numerics",
    "state_dir": "state_dir",
    "input": "input.source",
    "broker": "mqtt.url",
}
_TYPE_HINTS = {
    "array": ' Write a list as ["a", "b"], or as [1, 2].',
    "bool": " Write true or false, without quotes.",
    "float": " Write a number, without quotes.",
    "int": " Write a whole number, without quotes.",
    "str": " Write text in quotes.",
}


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """`docs/configuration.md` explains each key. `file` is the config file that was read."""

    name: str
    state_dir: Path
    model: str = "starter"
    features: tuple[str, ...] | None = None
    numerics: Literal["float32", "fixed"] = "float32"
    min_confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    input: InputSettings = msgspec.field(default_factory=InputSettings)
    mqtt: MqttSettings = msgspec.field(default_factory=MqttSettings)
    web: WebSettings = msgspec.field(default_factory=WebSettings)
    file: Path | None = None


KEYS: dict[str, Any] = {
    **{f.name: f.type for f in fields(Config) if f.name not in (*TABLES, "file")},
    **{f"{name}.{f.name}": f.type for name, table in TABLES.items() for f in fields(table)},
    "state_dir": str,
}
"""The type of each key, with a table's keys written as `mqtt.url`."""


class _Setting(NamedTuple):
    """`where` names it for the user. `folder`, for its relative paths, is None outside a file."""

    value: Any
    where: str
    folder: Path | None = None


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="the TOML config file")
    parser.add_argument("--state-dir", metavar="DIR", help="the daemon's state folder")


def load_config(args: argparse.Namespace) -> Config:
    """The config of the live daemon. One error lists all that is wrong with it."""
    return _load(args)[0]


def find_state_dir(args: argparse.Namespace) -> Path:
    """The state folder of `edged run` with this config, found even while the config is broken."""
    with suppress(UsageError):
        return load_run_config(args).state_dir
    path, pairs = _config_file(args), [*_from_environment(), *_from_flags(args)]
    if "state_dir" not in dict(pairs):
        try:
            pairs += _from_file(path)
        except UsageError:
            if not (path and path.is_file()):
                raise
    setting = dict(pairs).get("state_dir")
    if setting and setting.value and isinstance(setting.value, str):
        return Path(_absolute(setting.value, setting))
    return folders.state_folder(path)


def load_run_config(args: argparse.Namespace, slot: int = 1) -> Config:
    """The config for `edged run`. A run on a file keeps off the live daemon's name and state.

    Runs on files at the same time take a `slot` each.
    """
    config, settings = _load(args)
    if config.input.kind != "file":
        return config
    # With --input, the config of a service or of a running daemon lends all but its identity.
    is_service = config.file is not None and config.file.parent == folders.SERVICE_CONFIG
    is_live = is_service or folders.is_locked(config.state_dir)
    borrowed = is_live and settings["input.source"].folder is None
    given = {key for key, setting in settings.items() if not (borrowed and setting.folder)}
    name = config.name if "name" in given else f"{config.name}-file{slot if slot > 1 else ''}"
    state = config.state_dir if "state_dir" in given else folders.file_run_folder(name)
    web = config.web if "web.port" in given else replace(config.web, port=0)
    return replace(config, name=name, state_dir=state, web=web)


def _load(args: argparse.Namespace) -> tuple[Config, dict[str, _Setting]]:
    file = _config_file(args)
    settings: dict[str, _Setting] = {}
    problems = []
    for key, setting in (*_from_file(file), *_from_environment(), *_from_flags(args)):
        try:
            if key in KEYS and setting.value == "":
                settings.pop(key, None)
            else:
                settings[key] = setting._replace(value=_checked(key, setting))
        except UsageError as error:
            problems.append(f"{setting.where}: {error}")
    values = {key: setting.value for key, setting in settings.items() if "." not in key}
    for name in TABLES:
        inside = {k.removeprefix(f"{name}."): s for k, s in settings.items() if k.startswith(name)}
        try:
            values[name] = _table(name, inside)
        except (ValueError, UsageError) as error:
            origins = dict.fromkeys(setting.where.split(": ")[0] for setting in inside.values())
            problems.append(f"{', '.join(origins)}: [{name}] {error}")
    if problems:
        count = [f"{len(problems)} settings are wrong:"] if len(problems) > 1 else []
        raise UsageError("\n  ".join(count + problems))
    state = Path(values.pop("state_dir", folders.state_folder(file))).resolve()
    values.setdefault("name", folders.default_name(state))
    return Config(**values, state_dir=state, file=file), settings


def _config_file(args: argparse.Namespace) -> Path | None:
    path, named = folders.config_file(args.config), args.config or os.environ.get("EDGED_CONFIG")
    return path if named or os.access(path, os.F_OK) else None


def _from_file(path: Path | None) -> Iterator[tuple[str, _Setting]]:
    if path is None:
        return
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UsageError(f"{path}: a config file may hold 1 MB at most. Is it the right file?")
        document = tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: cannot read the config file: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: the config file is not UTF-8. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f'{path}: not valid TOML: {error}. A line reads key = "text", in straight quotes.'
        ) from error
    for name, value in document.items():
        is_table = isinstance(value, dict) and name in TABLES
        pairs = {f"{name}.{key}": value[key] for key in value} if is_table else {name: value}
        for key, item in pairs.items():
            yield key, _Setting(item, f"{path}: {key}", path.parent)


def _from_environment() -> Iterator[tuple[str, _Setting]]:
    """Variables that look like no key at all are left to other programs."""
    for variable, text in sorted(os.environ.items()):
        key = variable.removeprefix("EDGED_").lower().replace("__", ".")
        if variable.startswith("EDGED_") and ("." in key or _near_miss(key)):
            yield key, _Setting(text, variable)


def _near_miss(key: str) -> bool:
    return key in FLAGS or bool(difflib.get_close_matches(key, KEYS, cutoff=0.85))


def _from_flags(args: argparse.Namespace) -> Iterator[tuple[str, _Setting]]:
    for flag, key in FLAGS.items():
        if (value := getattr(args, flag, None)) is not None:
            value = str(value) if isinstance(value, Path) else value
            yield key, _Setting(value, f"--{flag.replace('_', '-')}")


def _checked(key: str, setting: _Setting) -> Any:
    if key not in KEYS:
        raise UsageError(_why_unknown(key, setting))
    try:
        value = _converted(setting, KEYS[key])
    except msgspec.DecodeError as error:
        raise UsageError(f"{error}.{_type_hint(KEYS[key], str(error))}") from error
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        raise UsageError("it holds a NUL, or bytes that are not UTF-8 text. Change it.")
    if key == "name":
        return _name(value)
    if key.endswith(("_file", "_dir")) or (key == "model" and re.search(r"[./]", value)):
        return _absolute(value, setting)
    if key == "input.command" and value and "/" in value[0] and " " not in value[0]:
        return _absolute(value[0], setting), *value[1:]
    return value


def _name(text: str) -> str:
    name = unicodedata.normalize("NFC", text)
    letters = "".join("a" if unicodedata.category(c).startswith("M") else c for c in name)
    if not re.fullmatch(r"\w([\w .-]{0,62}\w)?", letters):
        raise UsageError(
            f"{name[:100]!r} cannot be part of a topic or a path. Use up to 64 letters and digits, "
            'with "_", "-", "." or spaces between them.'
        )
    return name


def _converted(setting: _Setting, kind: Any) -> Any:
    """A file has types of its own. A variable is text, with a list as `a,b` or as JSON."""
    value = setting.value
    if setting.folder or not isinstance(value, str):
        return msgspec.convert(value, kind)
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        if "`array" not in str(error):
            raise
    if value.startswith("["):
        return msgspec.json.decode(value, type=kind)
    return msgspec.convert([part.strip() for part in value.split(",")], kind, strict=False)


def _type_hint(kind: Any, error: str) -> str:
    if get_origin(kind) is Literal:
        return f" Use {' or '.join(sorted(map(json.dumps, get_args(kind))))}."
    return next((hint for word, hint in _TYPE_HINTS.items() if f"Expected `{word}" in error), "")


def _why_unknown(key: str, setting: _Setting) -> str:
    if not setting.folder:
        hint = did_you_mean(_variable(FLAGS.get(key, key)), map(_variable, KEYS))
        return f"no such setting.{hint}"
    if key in TABLES:
        return f"this is a table. Write [{key}] on a line of its own, and its keys below."
    table, _, word = key.lower().rpartition(".")
    homes = {known.rpartition(".")[0] for known in KEYS if known.rpartition(".")[2] == word}
    if homes and table not in homes:
        places = [f"under [{home}]" if home else "above the first table" for home in sorted(homes)]
        return f"this key belongs {' or '.join(places)}."
    beside = [
        name.rpartition(".")[2] for name in (*KEYS, *TABLES) if name.rpartition(".")[0] == table
    ]
    return (
        f"no such key.{did_you_mean(word, beside) or ' The keys here: ' + ', '.join(beside) + '.'}"
    )


def _variable(key: str) -> str:
    return f"EDGED_{key.upper().replace('.', '__')}"


def _absolute(path: str, setting: _Setting) -> str:
    return str((setting.folder or Path.cwd()) / os.path.expanduser(path))  # noqa: PTH111


def _table(name: str, settings: dict[str, _Setting]) -> Any:
    values = {key: setting.value for key, setting in settings.items()}
    for key in TABLES[name].__struct_fields__:
        if key.endswith("_file") and (passed := _credential(key, values)):
            values[key] = str(passed)
    table = TABLES[name](**values)
    if name == "input" and table.kind == "file" and settings["source"].folder:
        return replace(table, source=_absolute(table.source, settings["source"]))
    return table


def _credential(key: str, values: dict[str, Any]) -> Path | None:
    """systemd's copy of a file that only root may read, or the credential that a key stands for."""
    if key in values:
        readable = os.access(values[key], os.R_OK)
        return None if readable else folders.credential(Path(values[key]).name)
    name = key.removesuffix("_file")
    passed = folders.credential(name)
    return passed if passed and name not in values and passed.read_bytes().strip() else None
