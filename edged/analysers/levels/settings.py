"""The `[levels]` table of the config."""

from typing import Annotated

import msgspec

LOWEST_FULL_SCALE_DB, HIGHEST_FULL_SCALE_DB = 40.0, 220.0
"""These take in every microphone and hydrophone, and leave out a sensitivity such as -26."""


class LevelsSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`full_scale_db` is the sound pressure level at an RMS of 1. Without it, levels are dBFS."""

    enabled: bool = True
    full_scale_db: (
        Annotated[float, msgspec.Meta(ge=LOWEST_FULL_SCALE_DB, le=HIGHEST_FULL_SCALE_DB)] | None
    ) = None
