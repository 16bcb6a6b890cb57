"""The [fleet] table of the config."""

import re

import msgspec

from edged.errors import UsageError

DEFAULT_GROUP = "default"
MAX_TAGS = 10
MAX_TAG_LENGTH = 100

_WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_WORD_RULE = 'Use up to 64 ASCII letters, digits, "-" and "_", starting with a letter or digit.'


class FleetSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A device takes models only with `public_key_file`. `location` works without it."""

    public_key_file: str | None = None
    group: str = DEFAULT_GROUP
    location: dict[str, str] = {}

    def __post_init__(self) -> None:
        check_group(self.group)
        if len(self.location) > MAX_TAGS:
            raise UsageError(f"location: use up to {MAX_TAGS} tags, not {len(self.location)}.")
        for tag, value in self.location.items():
            if not _WORD.fullmatch(tag):
                raise UsageError(f"location: {tag[:100]!r} cannot name a tag. {_WORD_RULE}")
            if not (0 < len(value) <= MAX_TAG_LENGTH and value.isprintable()):
                raise UsageError(f"location: {tag} needs 1 to {MAX_TAG_LENGTH} printable letters.")


def check_group(group: str) -> None:
    if not _WORD.fullmatch(group):
        raise UsageError(f"group: {group[:100]!r} cannot name a group. {_WORD_RULE}")
