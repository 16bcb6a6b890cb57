"""`edged unnamed`: the recurring scenes that no label fits, and labels for past sound."""

import argparse
import json
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import Any

from edged.base.labels import label_key
from edged.cli.examples import local_time
from edged.cli.remote import Remote, add_daemon_flags
from edged.cli.teach import follow
from edged.errors import UsageError, did_you_mean

ACTIONS = {
    "list": "list: the unnamed scenes of the last days (the default)",
    "name": "name N LABEL: make scene N a label, and train on it",
    "merge": "merge N LABEL: add scene N to a label that exists",
    "dismiss": "dismiss N: keep scene N off the list",
    "label": "label LABEL --since TIME --until TIME: teach a span of the last days",
    "erase": "erase: delete all summaries and unnamed scenes, but no example",
}
_WORDS = {"name": 2, "merge": 2, "dismiss": 1, "label": 1}
_SPANS_SHOWN = 3
_UNDER_A_DAY = timedelta(days=1, seconds=-1)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "actions:\n  " + "\n  ".join(ACTIONS.values())
    parser.add_argument("action", nargs="?", choices=ACTIONS, default="list", metavar="ACTION")
    parser.add_argument("words", nargs="*", metavar="ARGUMENT", help="as the actions below say")
    for flag, what in (("--since", "start"), ("--until", "end")):
        text = f"the span's {what} in local time, such as 18:30 or 2027-01-04T18:30"
        parser.add_argument(flag, metavar="TIME", help=text)
    parser.add_argument("--json", action="store_true", help="print the list as JSON")
    add_daemon_flags(parser)


def run(args: argparse.Namespace) -> int:
    action, words = args.action, args.words
    takes_span = action == "label"
    if (
        len(words) != _WORDS.get(action, 0)
        or (args.since is not None, args.until is not None) != (takes_span, takes_span)
        or (args.json and action != "list")
        or (words and not takes_span and not words[0].isdecimal())
    ):
        raise UsageError(f"usage: edged unnamed {ACTIONS[action]}")
    daemon = Remote(args)
    if action == "list":
        found = daemon.request("unnamed")
        print(json.dumps(found, ensure_ascii=False) if args.json else "\n".join(_listing(found)))
        return 0
    if action == "erase":
        return follow(daemon, "erase_unnamed", {})
    if action == "label":
        start, end = span_of(args.since, args.until, datetime.now().astimezone())
        span = {"start": start.isoformat(), "end": end.isoformat()}
        return follow(daemon, "label_span", {"label": words[0], **span})
    if action == "dismiss":
        return follow(daemon, "dismiss", {"scene": words[0]})
    if action == "merge":
        _check_taught(daemon, words[1])
    return follow(daemon, "name", {"scene": words[0], "label": words[1]})


def _check_taught(daemon: Remote, label: str) -> None:
    """So that a slip of the finger does not make a new label."""
    known = [entry["label"] for entry in daemon.request("examples")["labels"]]
    if label_key(label) not in map(label_key, known):
        raise UsageError(
            f'no label "{label}" has been taught.{did_you_mean(label, known)} '
            "`edged unnamed name` makes a new one."
        )


def span_of(since: str, until: str, now: datetime) -> tuple[datetime, datetime]:
    """Times of day alone name the last such span that has begun, even if it is not over yet."""
    if not _is_time_of_day(until):
        end = _moment(until, now)
        return _moment(since, end), end
    start = _moment(since, now)
    return start, _moment(until, start + _UNDER_A_DAY)


def _is_time_of_day(text: str) -> bool:
    return ":" in text[:3]


def _moment(text: str, latest: datetime) -> datetime:
    """A time of day alone is the last time that the clock showed it, up to `latest`."""
    try:
        if not _is_time_of_day(text):
            return datetime.fromisoformat(text).astimezone()
        clock = time.fromisoformat(text if text[2] == ":" else f"0{text}")
        moment = datetime.combine(latest.date(), clock)
        if moment.astimezone() > latest:
            moment -= timedelta(days=1)
        return moment.astimezone()
    except (ValueError, OverflowError, IndexError):
        raise UsageError(f'"{text}" is not a time such as 18:30 or 2027-01-04T18:30.') from None


def _listing(found: dict[str, Any]) -> Iterator[str]:
    for scene in found["scenes"]:
        yield f"{scene['name']}: {scene['summary']}"
        if earlier := max(scene["visits"] - _SPANS_SHOWN, 0):
            yield f"  {earlier} earlier, then"
        for start, end in scene["spans"][-_SPANS_SHOWN:]:
            yield f"  {local_time(start)} to {local_time(end).split()[1]}"
    if found["scenes"]:
        yield f"To name one: edged unnamed name {found['scenes'][0]['id']} cooking"
    else:
        yield found["note"] or "No unnamed scene has been found so far."
    if found["oldest"]:
        used, limit = found["used_bytes"] / 2**20, found["max_bytes"] / 2**20
        yield f"Summaries since {local_time(found['oldest'])} take {used:.1f} of {limit:g} MB."
