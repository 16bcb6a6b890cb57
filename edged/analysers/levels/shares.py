"""What made the noise: the A-weighted energy that fell in each scene and in each sound."""

from collections import defaultdict
from collections.abc import Sequence

from edged.analysers.levels.meter import Measurement
from edged.analysers.scene.decision import Verdict


class Shares:
    """Energy from before the first verdict counts for that verdict's scene."""

    def __init__(self) -> None:
        self._scene: str | None = None
        self._unnamed = 0.0
        self._by_scene: defaultdict[str, float] = defaultdict(float)
        self._by_sound: defaultdict[str, float] = defaultdict(float)

    def note(self, findings: Sequence[object]) -> None:
        """Take what the other analysers found in a step, before that step's pieces."""
        for finding in findings:
            if isinstance(finding, Verdict):
                self._scene = finding.scene

    def add(self, piece: Measurement, end: float) -> None:
        self._unnamed += float(piece.a_powers.mean()) * piece.seconds
        if self._scene:
            self._by_scene[self._scene] += self._unnamed
            self._unnamed = 0.0

    def take(self, total: float) -> tuple[dict[str, float], dict[str, float]]:
        """Each scene's and each sound's share of `total`, the energy since the last call."""
        by_scene, by_sound = _shares(self._by_scene, total), _shares(self._by_sound, total)
        self._by_scene.clear()
        self._by_sound.clear()
        self._unnamed = 0.0
        return by_scene, by_sound


def _shares(energies: dict[str, float], total: float) -> dict[str, float]:
    return {name: round(min(part / total, 1), 4) for name, part in energies.items() if part > 0}
