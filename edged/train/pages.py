"""Writing the trainer's HTML pages, each of which is one file that needs no network."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from edged import __version__
from edged.base.files import write_atomically
from edged.base.text import clock

_NAMED_IN_TITLE = 3


def write_page(path: Path, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edged.train", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=_percent, named=_named, clock=clock)
    page = environment.get_template(template).render(version=__version__, **values)
    write_atomically(path, page.encode(errors="backslashreplace"))


def _percent(share: float | None, digits: int = 0) -> str:
    return "n/a" if share is None else f"{share:.{digits}%}"


def _named(names: Sequence[str]) -> str:
    rest = len(names) - _NAMED_IN_TITLE
    return ", ".join(names[:_NAMED_IN_TITLE]) + (f" and {rest} more" if rest > 0 else "")
