"""`edged teach`: tell the running daemon what it hears, and follow what comes of it."""

import argparse
import sys
import time
from contextlib import suppress
from typing import Any

from edged.base.labels import clean_label
from edged.cli.remote import Remote, add_daemon_flags
from edged.errors import EdgedError, UsageError
from edged.teach.commands import DEFAULT_SECONDS, MAX_SECONDS, MAX_SOUND_SECONDS, MIN_SECONDS, parse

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
        help=f"how long to listen: {MIN_SECONDS} to {MAX_SECONDS}, or to {MAX_SOUND_SECONDS} for a "
        f"sound (default: {DEFAULT_SECONDS})",
    )
    span.add_argument(
        "--last",
        action="store_true",
        help="do not listen, but take the last half minute, or the part of it since the sound "
        "changed",
    )
    parser.add_argument(
        "--sound",
        action="store_true",
        help="learn a short sound, such as your doorbell: make it about five times, with pauses. "
        "This needs the backbone (`edged backbone install`)",
    )
    add_daemon_flags(parser)


def run(args: argparse.Namespace) -> int:
    label = clean_label(args.label)
    if args.last and args.sound:
        raise UsageError("--last corrects a scene, so it does not go with --sound.")
    daemon = Remote(args)
    if args.last:
        return follow(daemon, "correct", {"label": label})
    try:
        return follow(
            daemon, "teach", {"label": label, "seconds": args.seconds, "sound": args.sound}
        )
    except KeyboardInterrupt:
        with suppress(EdgedError):  # the lesson is over, and training goes on
            print(daemon.request("cancel")["message"], file=sys.stderr)
        raise


def follow(daemon: Remote, command: str, arguments: dict[str, Any]) -> int:
    """Run a teaching command, and print each outcome until its lesson and training are over."""
    parse(command, arguments)
    reply = daemon.request(command, arguments)
    ok, listening = reply["ok"] or command == "cancel", command == "teach"
    _say(reply["message"], reply["hint"], ok)
    seen = reply["notice"]
    while True:
        try:
            taught = daemon.request("examples")
        except EdgedError as error:
            raise EdgedError(
                "the daemon stopped or hangs. Once it runs again, `edged examples` shows what was "
                "kept, and any training resumes."
            ) from error
        finally:
            _show("")
        for notice in taught["notices"]:
            if notice["number"] > seen:
                _say(notice["text"], notice["hint"], notice["ok"])
                seen, ok = notice["number"], ok and notice["ok"]
        lesson = taught["lesson"]
        listening = listening and lesson is not None
        if listening:
            bar = "#" * round(_BAR * lesson["heard"] / lesson["seconds"])
            _show(f"[{bar:.<{_BAR}}] {lesson['heard']:.0f} of {lesson['seconds']} s")
        elif not taught["training"]:
            return 0 if ok else 1
        time.sleep(_POLL_SECONDS)


def _say(text: str, hint: str | None, ok: bool) -> None:
    print(f"{text} {hint}" if hint else text, file=sys.stdout if ok else sys.stderr, flush=True)


def _show(progress: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{progress}", end="", file=sys.stderr, flush=True)
