"""How many files are done, on standard error."""

import logging
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any

log = logging.getLogger(__name__)

_LOG_EVERY_SECONDS = 60


class Progress:
    """A bar on a terminal, and otherwise a line each minute."""

    def __init__(self, total: int, waiting: int) -> None:
        self._total, self._done, self._logged = total, total - waiting, time.monotonic()
        self._bar: Any = None
        if total > 1 and sys.stderr and sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=total, initial=self._done, unit="file", leave=False, miniters=1)

    def advance(self) -> None:
        self._done += 1
        if self._bar is not None:
            self._bar.update()
        elif self._total > 1 and time.monotonic() > self._logged + _LOG_EVERY_SECONDS:
            log.info("%d of %d files are done.", self._done, self._total)
            self._logged = time.monotonic()

    def hidden(self, needed: bool) -> AbstractContextManager[object]:
        """Keeps the bar out of what is printed meanwhile."""
        return self._bar.external_write_mode() if needed and self._bar else nullcontext()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
