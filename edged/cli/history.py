"""`edged history`: past scenes, sounds and levels, with or without a running daemon."""

import argparse
import heapq
import logging
import math
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import chain
from pathlib import Path

import msgspec

from edged.base import folders
from edged.cli.remote import Remote, add_daemon_flags
from edged.errors import EdgedError, UsageError, did_you_mean
from edged.journal import export, text
from edged.journal.days import Day, local
from edged.journal.history import History, Record
from edged.journal.keeper import Keeper
from edged.journal.settings import HistorySettings
from edged.outputs import control

log = logging.getLogger(__name__)

DEFAULT_DAYS = 7
PATIENCE_SECONDS = 5.0
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_TIME_FORMS = "2027-01-04, 2027-01-04T18:30, today, yesterday, or an age such as 90m, 12h or 30d"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_daemon_flags(parser)
    parser.add_argument(
        "--since",
        metavar="T",
        help=f"start at this local time: {_TIME_FORMS} "
        f"(default: the last {DEFAULT_DAYS} days, but everything with --json or --csv)",
    )
    parser.add_argument(
        "--until", metavar="T", help="stop before this time; a date alone means its start"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print a line of JSON for each record")
    form.add_argument("--csv", action="store_true", help="print a table for a spreadsheet")
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--totals", action="store_true", help="give totals for each day, also with --json or --csv"
    )
    what.add_argument("--records", action="store_true", help="list each record, also as text")
    what.add_argument(
        "--erase", action="store_true", help="erase the whole history for good, or that of --input"
    )


def run(args: argparse.Namespace) -> int:
    if args.erase and (args.since or args.until or args.json or args.csv):
        raise UsageError(
            "--erase erases all times, and takes no --since, --until, --json or --csv."
        )
    since, until = _between(args)
    state_dir = Remote(args).state_dir
    if not state_dir.is_dir():
        raise EdgedError(
            f"{state_dir}: no daemon has run with this state folder. "
            "Start one with `edged run`, or name its folder with --state-dir."
        )
    if folders.is_locked(state_dir):
        _ask_daemon_to_write(state_dir)
    history = History(state_dir)
    if args.erase:
        return _erase(history, state_dir, args.input_name)
    names = _chosen(history, args.input_name)
    if args.records or ((args.json or args.csv) and not args.totals):
        _print_records(history.records(names, since, until), args)
    else:
        each = (history.days(name, since, until) for name in names)
        _print_totals(heapq.merge(*each, key=lambda day: day.date), args)
    if history.damage:
        log.warning("The journal is damaged (%s). This is what it still holds.", history.damage)
    return 0


def _ask_daemon_to_write(state_dir: Path) -> None:
    """A daemon that is frozen, or cannot be reached, costs only what it has yet to write."""

    def ask() -> None:
        with suppress(EdgedError, OSError):
            control.request(state_dir, "history_sync")

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(PATIENCE_SECONDS)
    if asking.is_alive():
        log.warning("The daemon does not answer, so its last few minutes may be missing.")


def _between(args: argparse.Namespace) -> tuple[float, float]:
    until = _parse_time("--until", args.until) if args.until else math.inf
    if args.since:
        since = _parse_time("--since", args.since)
    elif args.json or args.csv:
        since = -math.inf
    else:
        last_day = date.fromtimestamp(min(until - 1, time.time()))
        since = local(last_day - timedelta(days=DEFAULT_DAYS - 1))
    if since >= until:
        raise UsageError(
            f"--since {args.since} is not before --until {args.until}. "
            "A date alone means its start, so for one day give the next date as --until."
        )
    return since, until


def _parse_time(flag: str, given: str) -> float:
    words = given.strip()
    if words.lower() in _DAYS_AGO:
        return local(date.today() - timedelta(days=_DAYS_AGO[words.lower()]))
    if age := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", words):
        return max(time.time() - float(age[1]) * _UNIT_SECONDS[age[2]], 0.0)
    try:
        return max(datetime.fromisoformat(words).timestamp(), 0.0)
    except (ValueError, OverflowError):
        raise UsageError(f'{flag}: "{given[:50]}" is not a time. Write {_TIME_FORMS}.') from None


def _chosen(history: History, name: str | None) -> list[str]:
    names = history.inputs()
    if name and name not in names:
        known = f"It has: {', '.join(names)}." if names else "It is empty."
        raise UsageError(f'the history has no input "{name}". {known}{did_you_mean(name, names)}')
    return [name] if name else names


def _print_records(records: Iterator[Record], args: argparse.Namespace) -> None:
    if args.json:
        _print_json(map(export.as_dict, records))
    elif args.csv:
        export.write_csv(sys.stdout, export.RECORD_COLUMNS, export.record_rows(records))
    else:
        _print_text(map(text.describe_record, records), "", args)


def _print_totals(days: Iterator[Day], args: argparse.Namespace) -> None:
    if args.json:
        _print_json(days)
    elif args.csv:
        export.write_csv(sys.stdout, export.TOTAL_COLUMNS, export.total_rows(days))
    else:
        _print_text(map(text.describe_day, days), "\n", args)


def _print_json(items: Iterator[object]) -> None:
    encode = msgspec.json.Encoder().encode
    sys.stdout.buffer.writelines(encode(item) + b"\n" for item in items)


def _print_text(parts: Iterator[str], between: str, args: argparse.Namespace) -> None:
    if first := next(parts, None):
        for part in chain([first], (between + part for part in parts)):
            print(part)
    elif args.since or args.until:
        print("Nothing was recorded in that time.")
    else:
        print(f"Nothing was recorded in the last {DEFAULT_DAYS} days. --since looks further back.")


def _erase(history: History, state_dir: Path, name: str | None) -> int:
    if name:
        _chosen(history, name)
    if folders.is_locked(state_dir):
        waiting = control.request(state_dir, "history_erase", {"name": name})
    else:
        folders.lock(state_dir)
        waiting = Keeper(state_dir, HistorySettings()).erase(name)
    print(f"Erased the history of {name}." if name else "Erased the history.")
    if waiting:
        print(f"Events that still wait for the broker are kept until they are sent: {waiting}.")
    return 0
