"""Set keys in the service's config for `deploy/install`, keeping its other keys and comments.

usage: configure.py CONFIG PASSWORD_FILE [KEY=VALUE...], with any new password on standard input
"""

import argparse
import sys
import tempfile
from pathlib import Path

import tomlkit

from edged.base.files import write_atomically
from edged.daemon.config import load_config
from edged.errors import EdgedError

NEW = "# Every key is optional: see docs/configuration.md. `systemctl reload` applies changes.\n"


def edited(text: str, settings: dict[str, str]) -> str:
    document = tomlkit.parse(text)
    for key, value in settings.items():
        table, _, name = key.rpartition(".")
        (document.setdefault(table, {}) if table else document)[name] = value
    if "mqtt.password_file" in settings:
        document.get("mqtt", {}).pop("password", None)  # it would beat the new one
    return document.as_string()


def check(content: bytes, config: Path) -> None:
    with tempfile.NamedTemporaryFile(dir=config.parent) as draft:
        Path(draft.name).write_bytes(content)
        try:
            load_config(argparse.Namespace(config=draft.name))
        except EdgedError as error:
            raise EdgedError(str(error).replace(draft.name, str(config))) from error


def main() -> None:
    config, password_file = map(Path, sys.argv[1:3])
    settings = dict(pair.split("=", 1) for pair in sys.argv[3:])
    if password := sys.stdin.buffer.read():
        settings["mqtt.password_file"] = str(password_file)
    try:
        old = config.read_bytes() if config.exists() else NEW.encode()
        check(old, config)
        new = edited(old.decode("utf-8-sig"), settings).encode()
        check(new, config)
    except (EdgedError, UnicodeError) as error:
        print(f"deploy/install: {error}\nThe config is unchanged.", file=sys.stderr)
        sys.exit(2)
    if password:
        write_atomically(password_file, password, mode=0o600)
    write_atomically(config.resolve(), new)


if __name__ == "__main__":
    main()
