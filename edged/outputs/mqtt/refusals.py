"""What the broker will not take from a device: why, and when to try it again."""

import logging
import time
from collections import Counter, defaultdict
from typing import Literal, NamedTuple

log = logging.getLogger(__name__)

RETRY_SECONDS = 10.0
LONGEST_RETRY_SECONDS = 600.0
"""What costs the connection is tried ever more seldom, down to this."""

HANG_UPS_TO_BLAME = 2
"""One hang-up may be a restart. This many in a row on one request are a refusal."""

HANGS_UP = "it hangs up each time"
OVERSIZED = "oversized"
TOPICS_NAMED = 3


class Request(NamedTuple):
    action: Literal["publish", "subscribe"]
    topic: str


class _Refusal(NamedTuple):
    reason: str
    retry_at: float | None
    """None once the retry is under way."""
    is_fatal: bool
    """Whether it costs the connection each time."""


class Refusals:
    """Only the network thread changes it. Any thread may read `problems`."""

    def __init__(self) -> None:
        self.problems: tuple[str, ...] = ()
        self._refused: dict[Request, _Refusal] = {}
        self._hang_ups: Counter[Request] = Counter()

    def answered(self, request: Request, reason: str | None) -> None:
        """Note the broker's answer: its reason for refusing, or None."""
        self._hang_ups.pop(request, None)
        if reason:
            self._refused[request] = _Refusal(reason, time.monotonic() + RETRY_SECONDS, False)
        elif not self._refused.pop(request, None):
            return
        self._describe()

    def hung_up(self, request: Request, reason: str | None) -> bool:
        """Note that the connection ended on `request`. True if that is taken for the cause."""
        self._hang_ups[request] += 1
        count = self._hang_ups[request]
        if reason is None and count < HANG_UPS_TO_BLAME:
            return False
        seconds = min(RETRY_SECONDS * 2 ** min(count, 16), LONGEST_RETRY_SECONDS)
        if reason == OVERSIZED:
            seconds = LONGEST_RETRY_SECONDS
        self._refused[request] = _Refusal(reason or HANGS_UP, time.monotonic() + seconds, True)
        self._describe()
        return True

    def holds(self, request: Request) -> bool:
        """Whether it is too soon to try `request` again."""
        refusal = self._refused.get(request)
        return refusal is not None and refusal.retry_at is not None

    def is_fatal(self, request: Request) -> bool:
        return self.holds(request) and self._refused[request].is_fatal

    def expire(self) -> None:
        """Make all due, as the broker may be coming back with other settings."""
        self._refused = {r: refusal._replace(retry_at=0) for r, refusal in self._refused.items()}

    def take_due(self) -> list[Request]:
        """Release those whose time has come. They stay problems until the broker takes them."""
        now, due = time.monotonic(), []
        for request, refusal in self._refused.items():
            if refusal.retry_at is not None and refusal.retry_at <= now:
                self._refused[request] = refusal._replace(retry_at=None)
                due.append(request)
        return due

    def _describe(self) -> None:
        topics = defaultdict(list)
        for request, refusal in sorted(self._refused.items()):
            topics[request.action, refusal.reason].append(request.topic)
        problems = tuple(describe(*cause, refused) for cause, refused in topics.items())
        for problem in set(problems) - set(self.problems):
            log.warning("%s", problem)
        self.problems = problems


def describe(action: str, reason: str, topics: list[str]) -> str:
    named = ", ".join(topics[:TOPICS_NAMED])
    if len(topics) > TOPICS_NAMED:
        named += f" and {len(topics) - TOPICS_NAMED} more"
    if reason == OVERSIZED:
        return f"a huge message came on {named}, so that topic is not read for now. Remove it."
    if action == "subscribe":
        return f"the broker refuses a subscription to {named} ({reason}). Check its access list."
    if reason == "Not authorized":
        advice = "Let this login write there, in its access list."
    else:
        advice = "Check its access list, and its limits on size, QoS and retained messages."
    return f"the broker refuses messages to {named} ({reason}). {advice}"


def describe_deafness(base: str) -> str:
    return (
        f"the broker passes on nothing from {base} to this login, so no command can reach it. "
        "Let it read there, in the access list."
    )


def describe_will(reason: str, topic: str) -> str:
    return (
        f"the broker refuses a retained will on {topic} ({reason}), so a crash would leave the "
        "device online. Check its access list, and its limits on QoS and retained messages."
    )
