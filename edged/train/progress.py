"""Progress bars, on standard error and only for a terminal."""

from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def progress(
    items: Iterable[Item], title: str, unit: str, total: int | None = None
) -> Iterable[Item]:
    from tqdm import tqdm

    return tqdm(items, title, total, leave=False, unit=unit, disable=None)
