"""Run one sub-command of `edged` or `edged-train`, and turn errors into messages."""

import argparse
import atexit
import gc
import importlib
import io
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from edged import __version__
from edged.base.argv import hide_secrets, without_secrets
from edged.errors import EdgedError


class _Once(argparse.Action):
    """Stores a flag's value. Given twice, argparse would drop the first without a word."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        given = vars(namespace).setdefault("given_flags", set())
        if self.dest in given and getattr(namespace, self.dest) != values:
            parser.error(f"{option_string} is given twice, with different values. Give it once.")
        given.add(self.dest)
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        super().error(without_secrets(message, sys.argv[1:]))


def dispatch(
    program: str,
    description: str,
    package: str,
    commands: Mapping[str, str],
    argv: Sequence[str] | None,
) -> int:
    """Run `package.<command>`, a module with `add_arguments(parser)` and `run(args) -> int`."""
    # The matrices are small: more BLAS threads only spin. This must precede NumPy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # spares the collector's passes at exit
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # labels that the terminal's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("edged").setLevel(logging.INFO)
    words = list(sys.argv[1:] if argv is None else argv)
    hide_secrets(words)
    parser = _Parser(prog=program, description=description)
    parser.add_argument("--version", action="version", version=f"{program} {__version__}")
    choices = parser.add_subparsers(metavar="COMMAND", required=True)
    try:
        for name, summary in commands.items():
            command = choices.add_parser(name, help=summary, description=summary)
            if words[:1] == [name]:
                module = importlib.import_module(f"{package}.{name}")
                module.add_arguments(command)
                command.set_defaults(run=module.run)
        args = parser.parse_args(words or ["--help"])
        status: int = args.run(args)
        sys.stdout.flush()
    except EdgedError as error:
        print(f"{program}: {error}", file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"{program}: {where}{error.strerror or error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status
