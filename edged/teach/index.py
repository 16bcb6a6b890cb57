"""The list of a store's examples. Its file is a second copy of what the examples say."""

import contextlib
import hashlib
import re
import zlib
from collections import Counter
from pathlib import Path

import msgspec

from edged.base.labels import label_key
from edged.errors import EdgedError
from edged.teach.example import FORMAT, UNREADABLE, Example, Kind

READY_SECONDS = 20
"""How much of a label it takes to train on it."""

_ENTRY = re.compile(rb'(\d+)\W\s*"?.{5}"?\W\s*("(?:[^"\\\n]|\\.)*")\W\s*"?.{4}"?\W\s*"\d{4}-')
"""An example's number, label and the start of its time, whatever has become of the keys."""


class Index(msgspec.Struct, frozen=True):
    examples: tuple[Example, ...]
    last_example: int

    def active(self, kind: Kind = "scene") -> list[Example]:
        return [e for e in self.examples if e.kind == kind and e.state == "active"]

    def seconds(self, kind: Kind = "scene") -> dict[str, float]:
        """How much was taught of each label."""
        totals: dict[str, float] = {}
        for example in self.active(kind):
            totals[example.label] = totals.get(example.label, 0) + example.seconds
        return dict(sorted(totals.items()))

    def ready(self) -> list[Example]:
        """What to train on: the examples of labels with enough audio, if two labels have it."""
        labels = {label for label, total in self.seconds().items() if total >= READY_SECONDS}
        return [e for e in self.active() if e.label in labels and len(labels) > 1]

    def fingerprint(self) -> str:
        """Differs whenever training would be given something else. Empty if nothing is ready."""
        ready = [(example.id, example.label) for example in self.ready()]
        return hashlib.sha256(msgspec.json.encode(ready)).hexdigest()[:16] if ready else ""

    def spelling(self, label: str, kind: Kind = "scene") -> str:
        """`label` as it was first written, if it or a twin of it has been taught."""
        known = list(self.seconds(kind))
        twins = (other for other in known if label_key(other) == label_key(label))
        return label if label in known else next(twins, label)

    def encode(self) -> bytes:
        fields = {"format": FORMAT, **msgspec.structs.asdict(self), "crc32": _checksum(self)}
        return msgspec.json.format(msgspec.json.encode(fields))


class _Envelope(msgspec.Struct):
    format: int
    crc32: int | None = None


def read_index(path: Path) -> Index | None:
    """None if it is lost or damaged. One from a newer release is an error."""
    with contextlib.suppress(*UNREADABLE):
        data = path.read_bytes()
        envelope = msgspec.json.decode(data, type=_Envelope)
        with contextlib.suppress(msgspec.DecodeError):
            index = msgspec.json.decode(data, type=Index)
            numbers = {example.id for example in index.examples}
            if envelope.format == 1 and len(numbers) == len(index.examples):
                return index
            if envelope.format == FORMAT and envelope.crc32 == _checksum(index):
                return index
        if envelope.format > FORMAT:
            raise EdgedError(
                f"{path}: these examples have format {envelope.format}, and this release reads "
                f"formats up to {FORMAT}. Upgrade edged. If no newer release has run here, delete "
                "this file, which is then rebuilt from the examples."
            )
    return None


def salvage_labels(path: Path) -> dict[int, str]:
    """The labels that can still be read in a damaged index, by their example's number."""
    try:
        entries = _ENTRY.findall(path.read_bytes())
    except OSError:
        return {}
    counts, labels = Counter(number for number, _ in entries), {}
    for number, label in entries:
        with contextlib.suppress(*UNREADABLE, ValueError):
            if counts[number] == 1:
                labels[int(number)] = msgspec.json.decode(label, type=str)
    return labels


def _checksum(index: Index) -> int:
    return zlib.crc32(msgspec.json.encode(index))
