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
    """The stages behind some specs, for one stream."""

    def __init__(self, specs: Iterable[Spec], rate: int, ops: Arithmetic) -> None:
        self._stages: list[tuple[Callable[..., Array], list[int]]] = []
        self._slots: dict[Spec, int] = {}

        def add(spec: Spec) -> int:
            if spec not in self._slots:
                sources = [add(source) for source in spec.sources()] or [0]
                self._stages.append((spec.start(rate, ops), sources))
                self._slots[spec] = len(self._stages)
            return self._slots[spec]

        self._outputs = [add(spec) for spec in specs]

    def process(self, pcm: Array) -> list[Array]:
        """The next read-only block of each spec, from PCM shaped (samples, channels)."""
        blocks = [pcm]
        for stage, sources in self._stages:
            block = stage(*[blocks[source] for source in sources]).view()
            block.flags.writeable = False
            blocks.append(block)
        return [blocks[slot] for slot in self._outputs]
