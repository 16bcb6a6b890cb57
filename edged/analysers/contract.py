"""What an analyser is given, and what it gives back.

Times are seconds on the caller's axis: from the start of a file, or the daemon's steady clock,
which begins at the Unix time of its start.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

from edged.features.pipeline import Step
from edged.plugin import Plugin


class Analyser(Protocol):
    """Follows one input, across its gaps. It does no I/O and reads no clock."""

    @property
    def plugins(self) -> Mapping[str, Plugin]:
        """The plugins whose features it needs. Its steps hold just these, under these names."""

    def hear(self, step: Step, end: float, earlier: Sequence[object]) -> Sequence[object]:
        """The findings of a step that ended at `end`.

        `earlier` are the findings of the analysers before it, on the same step.
        """

    def interrupt(self) -> Sequence[object]:
        """The next step will not follow on from the last. Ends whatever needs unbroken audio."""

    def finish(self) -> Sequence[object]:
        """No more audio will come. Gives all that is still open."""
