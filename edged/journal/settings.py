"""The `[history]` table of the config."""

from typing import Annotated

import msgspec


class HistorySettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`max_mb` is for each input. Events wait for a broker whatever these say."""

    enabled: bool = True
    keep_days: Annotated[int, msgspec.Meta(ge=1, le=36_500)] = 400
    max_mb: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 300
