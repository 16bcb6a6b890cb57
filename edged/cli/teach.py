"""`edged teach`: tell the running daemon what it hears, and follow what comes of it."""

import argparse
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from edged.base.labels import clean_label
from edged.daemon.config import add_config_flags, find_state_dir
from edged.errors import EdgedError
from edged.outputs import control
from edged.teach.commands import DEFAULT_SECONDS, MAX_SECONDS, MIN_SECONDS, parse

_POLL_SECONDS = 0.25
_BAR = 24


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("label", metavar="LABEL", help="the name of the scene, such as cooking")
    span = parser.add_mutually_exclusive_group()
    span.add_argument(
        "--seconds",
        metavar="N",
        type=float,
        default=DEFAULT_SECONDS,
        help=f"how long to listen: {MIN_SECONDS} to {MAX_SECONDS} (default: {DEFAULT_SECONDS})",
    )
    span.add_argument(
        "--last", action="store_true", help="correct the last half minute instead of listening"
    )
    add_config_flags(parser)


def run(args: argparse.Namespace) -> int:
    state_dir, label = find_state_dir(args), clean_label(args.label)
    if args.last:
        return follow(state_dir, "correct", {"label": label})
    try:
        return follow(state_dir, "teach", {"label": label, "seconds": args.seconds})
    except KeyboardInterrupt:
        with suppress(EdgedError):  # the lesson is over, and training goes on
            print(control.request(state_dir, "cancel")["message"], file=sys.stderr)
        raise


def follow(state_dir: Path, command: str, arguments: dict[str, Any]) -> int:
    """Run a teaching command, and print each outcome until its lesson and training are over."""
    parse(command, arguments)
    reply = control.request(state_dir, command, arguments)
    print(reply["message"], flush=True)
    seen, ok, listening = reply["notice"], reply["ok"] or command == "cancel", command == "teach"
    while True:
        try:
            taught = control.request(state_dir, "examples")
        except EdgedError as error:
            raise EdgedError(
                "the daemon stopped or hangs. Once it runs again, `edged examples` shows what was "
                "kept, and any training resumes."
            ) from error
        finally:
            _show("")
        for notice in taught["notices"]:
            if notice["number"] > seen:
                print(notice["text"], file=sys.stdout if notice["ok"] else sys.stderr, flush=True)
                seen, ok = notice["number"], ok and notice["ok"]
        lesson = taught["lesson"]
        listening = listening and lesson and lesson["label"] == arguments["label"]
        if listening:
            bar = "#" * round(_BAR * lesson["heard"] / lesson["seconds"])
            _show(f"[{bar:.<{_BAR}}] {lesson['heard']:.0f} of {lesson['seconds']} s")
        elif not taught["training"]:
            return 0 if ok else 1
        time.sleep(_POLL_SECONDS)


def _show(progress: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{progress}", end="", file=sys.stderr, flush=True)
