"""The `[sounds]` table of the config."""

from typing import Annotated

import msgspec

from edged.analysers.sounds.names import DEFAULT_SOUNDS, LOUD, known_name
from edged.errors import UsageError

DEFAULT_THRESHOLD = 0.5
"""Each sound's confidence is calibrated so that this threshold suits it."""

Threshold = Annotated[float, msgspec.Meta(gt=0, lt=1)]


class SoundsSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`listen` holds our names or AudioSet classes. If it is empty, no sound is reported."""

    listen: tuple[str, ...] = DEFAULT_SOUNDS
    thresholds: dict[str, Threshold] = {}
    taught_thresholds: dict[str, Threshold] = {}
    loud_db: Annotated[float, msgspec.Meta(ge=3, le=80)] = 20.0
    """How far over the place's usual level a sound must rise to be `loud`."""

    def __post_init__(self) -> None:
        listen = tuple(dict.fromkeys(_checked("listen", name) for name in self.listen))
        thresholds = {_checked("thresholds", name): x for name, x in self.thresholds.items()}
        for name in thresholds:
            if name not in listen:
                raise ValueError(f'thresholds: "{name}" is not in listen. Add it there.')
        if LOUD in thresholds:
            raise ValueError('thresholds: "loud" is set in decibels. Use loud_db instead.')
        msgspec.structs.force_setattr(self, "listen", listen)
        msgspec.structs.force_setattr(self, "thresholds", thresholds)


def _checked(key: str, name: str) -> str:
    try:
        return known_name(name)
    except UsageError as error:
        taught = " Use taught_thresholds for a taught sound." if key == "thresholds" else ""
        raise ValueError(f"{key}: {error}{taught}") from None
