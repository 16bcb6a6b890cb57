"""What the commands that work through folders of recordings have in common."""

import argparse
import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from edged.archive.files import is_audio
from edged.base.text import printable
from edged.cli.output import check_output, replacing
from edged.errors import UsageError

if TYPE_CHECKING:
    from edged.archive.runner import Outcome

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_SUFFIXES = {
    "text": (".txt", ".log"),
    "json": (".json", ".jsonl", ".ndjson"),
    "csv": (".csv",),
    "raven": (".txt", ".tsv"),
    "audacity": (".txt",),
}
_TELLING_SUFFIXES = (*_SUFFIXES["json"], ".csv", ".npz", ".ods", ".onnx", ".xls", ".xlsx")
"""A file with such a name is opened as that format, so it may hold no other."""


def add_batch_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timezone",
        metavar="ZONE",
        help="give clock times in this zone, such as Europe/Helsinki or UTC-3; "
        "a recording that states no zone is taken to be in it",
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--jobs", metavar="N", type=int, help="how many processes to use (default: one per core)"
    )
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="use the workers of this Dask scheduler instead"
    )


def add_full_scale(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--full-scale-db",
        metavar="DB",
        type=float,
        help=f"the sound pressure level at an RMS of 1.0, to give {purpose} in dB SPL, not dBFS",
    )


def choose_format(asked: str | None, out: Path | None) -> str:
    """The format that was asked for, or else the one that the name of `out` stands for."""
    suffix = out.suffix.lower() if out and not out.is_dir() else ""
    if suffix in (".html", ".htm"):
        raise UsageError(f"{out}: --out writes tables. `edged classify --report` writes a page.")
    fitting = [name for name, suffixes in _SUFFIXES.items() if suffix in suffixes]
    if asked:
        misleads = asked not in fitting and suffix in _TELLING_SUFFIXES
    else:
        misleads = bool(suffix) and not fitting
    if out and (misleads or is_audio(out)):
        endings = _SUFFIXES[asked][0] if asked else ".csv, .json or .txt"
        raise UsageError(f"{out}: the name of such a file ends in {endings}.")
    return asked or (fitting[0] if fitting else "text")


@contextmanager
def writer(out: Path | None, form: str) -> Iterator[Callable[[str], object]]:
    """Writes to standard output, or else to `out`, which changes only if the run ends."""
    if out is None:
        yield lambda text: print(text, end="", flush=True)
        return
    check_output(out, *_SUFFIXES[form], ".txt", f".{form}")
    with replacing(out) as file:
        yield lambda text: file.write(text.encode(errors="backslashreplace"))


def take_each(
    outcomes: Generator["Outcome[Result]", None, None], take: Callable[[Result, str], object]
) -> int:
    """Give `take` each result and its file, and report the bad files. Gives the exit status."""
    status = 0
    with closing(outcomes):
        for outcome in outcomes:
            if outcome.error:
                log.error("edged: %s", printable(outcome.error))
                status = max(status, outcome.error.exit_status)
            elif outcome.result is not None:
                take(outcome.result, outcome.file)
    return status
