"""What made the noise: the A-weighted energy that fell in each scene and in each sound."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from edged.analysers.levels.meter import Measurement
from edged.analysers.scene.decision import Verdict
from edged.analysers.sounds.findings import SoundChange
from edged.base.labels import NO_INPUT, UNCERTAIN
from edged.dsp.arithmetic import Array

_HINDSIGHT_SECONDS = 12
"""A sound's start and end are dated back by less than this."""
_MARGIN_SECONDS = 0.05
"""A sound's times are not exact, and most of a knock's energy is in its first instant."""


class _Piece(NamedTuple):
    start: float
    end: float
    a_powers: Array

    def energy(self, start: float, end: float) -> float:
        """What lies between these times."""
        spacing = (self.end - self.start) / len(self.a_powers)
        first, last = (
            round((min(max(time, self.start), self.end) - self.start) / spacing)
            for time in (start, end)
        )
        return float(self.a_powers[first:last].sum()) * spacing


class Shares:
    """Energy that has no scene yet, at the start or after zeros, counts for the next one.

    A sound has all the energy of the time during which it was on, so sounds may overlap.
    """

    def __init__(self) -> None:
        self._scene: str | None = None
        self._unnamed, self._after_zeros = 0.0, False
        self._by_scene: defaultdict[str, float] = defaultdict(float)
        self._by_sound: defaultdict[str, float] = defaultdict(float)
        self._recent: deque[_Piece] = deque()
        self._counted_until: dict[str, float] = {}
        self._on: set[str] = set()

    def note(self, findings: Sequence[object]) -> None:
        """Take what the other analysers found in a step, before that step's pieces."""
        for finding in findings:
            if isinstance(finding, Verdict):
                self._after_zeros = finding.scene == NO_INPUT
                self._scene = None if self._after_zeros else finding.scene
            elif isinstance(finding, SoundChange) and finding.on:
                self._on.add(finding.sound)
                counted = self._counted_until.get(finding.sound, 0.0)
                self._counted_until[finding.sound] = max(finding.time - _MARGIN_SECONDS, counted)
            elif isinstance(finding, SoundChange) and finding.sound in self._on:
                self._count(finding.sound, finding.time + _MARGIN_SECONDS)
                self._on.remove(finding.sound)

    def add(self, piece: Measurement, end: float) -> None:
        self._unnamed += float(piece.a_powers.mean()) * piece.seconds
        if self._scene:
            self._by_scene[self._scene] += self._unnamed
            self._unnamed = 0.0
        self._recent.append(_Piece(end - piece.seconds, end, piece.a_powers))
        while self._recent[0].end < end - _HINDSIGHT_SECONDS:
            for sound in self._on:
                self._count(sound, self._recent[0].end)
            self._recent.popleft()

    def interrupt(self) -> None:
        """A gap ends every sound."""
        self._count_all()
        self._on.clear()

    def take(self, total: float) -> tuple[dict[str, float], dict[str, float]]:
        """Each scene's and each sound's share of `total`, the energy since the last call."""
        self._count_all()
        if self._after_zeros:  # sound that has no verdict yet was input all the same
            self._by_scene[UNCERTAIN] += self._unnamed
        by_scene, by_sound = _shares(self._by_scene, total), _shares(self._by_sound, total)
        self._by_scene.clear()
        self._by_sound.clear()
        self._unnamed = 0.0
        return by_scene, by_sound

    def _count_all(self) -> None:
        if self._recent:
            for sound in self._on:
                self._count(sound, self._recent[-1].end)
        self._recent.clear()

    def _count(self, sound: str, until: float) -> None:
        since = self._counted_until[sound]
        if until > since:
            self._by_sound[sound] += sum(piece.energy(since, until) for piece in self._recent)
            self._counted_until[sound] = until


def _shares(energies: dict[str, float], total: float) -> dict[str, float]:
    shares = {name: round(min(part / total, 1), 3) for name, part in energies.items() if part > 0}
    return {name: share for name, share in shares.items() if share}
