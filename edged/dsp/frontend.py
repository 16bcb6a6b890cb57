"""Compute each distinct spec once per block."""

from collections.abc import Callable, Iterable
from typing import Literal, TypeAlias

from edged.dsp.arithmetic import Arithmetic, Array, Float32
from edged.dsp.specs import Spec

Numerics: TypeAlias = Literal["float32", "fixed"]


def arithmetic(numerics: Numerics) -> Arithmetic:
    if numerics == "float32":
        return Float32()
    from edged.dsp.fixed import Fixed

    return Fixed()


class FrontEnd:
    """The stages behind some specs, for one stream. A stage that raises spares the others."""

    def __init__(self, specs: Iterable[Spec], rate: int, ops: Arithmetic) -> None:
        self._rate, self._ops = rate, ops
        self._stages: list[tuple[Callable[..., Array], list[int]]] = []
        self._slots: dict[Spec, int] = {}
        self._outputs: list[int] = []
        for spec in specs:
            self.add(spec)

    def add(self, spec: Spec) -> None:
        """Give the blocks of one more spec. If this raises, the others are given as before."""
        self._outputs.append(self._slot(spec))

    def process(self, pcm: Array) -> list[Array]:
        """The next read-only block of each spec, from PCM shaped (samples, channels)."""
        blocks = []
        for outcome in self.outcomes(pcm):
            if isinstance(outcome, Exception):
                raise outcome
            blocks.append(outcome)
        return blocks

    def outcomes(self, pcm: Array) -> list[Array | Exception]:
        """As `process`, but a spec whose stage or source raises gives that error."""
        blocks: list[Array | Exception] = [pcm]
        for stage, sources in self._stages:
            blocks.append(_outcome(stage, [blocks[source] for source in sources]))
        return [blocks[slot] for slot in self._outputs]

    def _slot(self, spec: Spec) -> int:
        """The place of a spec's block among all blocks. The PCM has place 0."""
        if spec not in self._slots:
            sources = [self._slot(source) for source in spec.sources()] or [0]
            self._stages.append((spec.start(self._rate, self._ops), sources))
            self._slots[spec] = len(self._stages)
        return self._slots[spec]


def _outcome(stage: Callable[..., Array], inputs: list[Array | Exception]) -> Array | Exception:
    for given in inputs:
        if isinstance(given, Exception):
            return given
    try:
        block = stage(*inputs).view()
    except Exception as error:  # a plugin's own spec may raise anything
        return error.with_traceback(None)
    block.flags.writeable = False
    return block
