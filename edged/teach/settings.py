"""The config's `[unnamed]` table."""

from typing import Annotated

import msgspec


class UnnamedSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    enabled: bool = True
    days: Annotated[int, msgspec.Meta(ge=1, le=31)] = 7
    """How long the summaries are kept."""
