"""In the child: when to send each block, and how much audio a live source has lost."""

BURST_SECONDS = 10.0
"""How much audio a live source may give at once, as servers do at the start and after a delay."""

_DRIFT = 0.001  # between the source's clock and ours
_LATE_SECONDS = 1.5
_ON_TIME = (0.5, 1.5)


class Pace:
    """Holds blocks back to real time, apart from a head start and for catching up."""

    def __init__(self, now: float, head_start_seconds: float, *, is_live: bool) -> None:
        self._due, self._speed = now - head_start_seconds, 1 + _DRIFT * is_live

    def wait_seconds(self, now: float, block_seconds: float) -> float:
        self._due = max(self._due, now - BURST_SECONDS) + block_seconds / self._speed
        return max(self._due - now, 0)


class Shortfall:
    """Tells audio that was lost from audio that was only late.

    After a delay, a burst makes up for it. What is still missing once blocks come at their usual
    pace again will never come.
    """

    def __init__(self) -> None:
        self._heard_seconds = 0.0
        self._usual_lag: float | None = None

    def lost_seconds(self, now: float, waited_seconds: float, block_seconds: float) -> float:
        """Call for each block, with how long the source took to give it."""
        self._heard_seconds += block_seconds
        if not _ON_TIME[0] < waited_seconds / block_seconds < _ON_TIME[1]:
            return 0.0
        lag = now - self._heard_seconds
        if self._usual_lag is None:
            self._usual_lag = lag
        missing, drift = lag - self._usual_lag, _DRIFT * block_seconds
        lost = missing if missing > _LATE_SECONDS else 0.0
        self._usual_lag += lost or min(max(missing, -drift), drift)
        return lost
