"""The daemon's process: a station for each input, and what they share.

The main thread starts, reloads and stops the stations, and sleeps in between. `station.py` has the
flow of the audio.
"""

import logging
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

from edged.base.bell import Bell
from edged.daemon import reloading
from edged.daemon.config import Config
from edged.daemon.equipment import Shared
from edged.daemon.notify import Notifier
from edged.daemon.process import Process
from edged.daemon.station import Station
from edged.errors import EdgedError, UsageError, did_you_mean
from edged.journal.writer import Journal
from edged.outputs import control
from edged.outputs.web.server import Page

log = logging.getLogger(__name__)

RETRY_SECONDS = 60.0
STOP_SECONDS = 15.0
STUCK_SECONDS = 60.0
"""A station that has not turned its loop for this long is left to systemd's watchdog."""


class Daemon:
    """`reread` gives the config anew. The caller holds the lock on the state folder."""

    def __init__(self, config: Config, reread: Callable[[], Config], *, fast: bool) -> None:
        self._config, self._reread = config, reread
        self._stopping = self._reloading = False
        self._stations: dict[str, Station] = {}
        """Replaced whole, because other threads read it. So is `_problems`."""
        self._problems: dict[str, str] = {}
        self._bell = Bell()
        """Rung by a signal, and by a station that ends."""
        self._notifier = Notifier()
        self._control: control.ControlServer | None = None
        self._journal = Journal(config.state_dir, config.history)
        self._page = Page(config.state_dir, self._command_tables, self._journal.history)
        self._shared = Shared(
            journal=self._journal,
            process=Process(),
            fast=fast,
            names=lambda: tuple(self._stations),
            page_url=lambda: self._page.url,
            problems=self._all_problems,
            on_end=self._bell.ring,
        )

    def run(self) -> None:
        """Until SIGTERM or Ctrl-C, or until every input has come to its end."""
        signal.set_wakeup_fd(self._bell.writer.fileno(), warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        with closing(self._journal), ExitStack() as stack:
            stack.callback(self._close)
            self._start()
            while not self._stopping and (running := self._running()):
                self._open_control()
                self._revive()
                if all(time.monotonic() - one.turned_at < STUCK_SECONDS for one in running):
                    self._notifier.alive()
                self._bell.wait(min(self._notifier.interval, RETRY_SECONDS))
                if self._reloading:
                    self._reload()
        if not self._stopping:
            self._raise_what_ended_it()

    def _raise_what_ended_it(self) -> None:
        for station in self._stations.values():
            if station.error:
                raise station.error
        if not self._stations:
            raise EdgedError(" ".join(self._problems.values()))

    def _start(self) -> None:
        for station in [self._new_station(config) for config in self._config.stations()]:
            station.start()
            self._stations = {**self._stations, station.config.name: station}
        self._page.configure(self._config.web)
        self._open_control()
        self._notifier.send("READY=1")

    def _new_station(self, config: Config) -> Station:
        key = "" if config.state_dir == self._config.state_dir else config.name
        return Station(config, key, self._shared)

    def _running(self) -> list[Station]:
        return [station for station in self._stations.values() if not station.ended]

    def _revive(self) -> None:
        """While others run, systemd cannot restart a live input that has failed, so this does."""
        for name, station in self._stations.items():
            has_rested = time.monotonic() - station.turned_at >= RETRY_SECONDS
            if station.ended and station.config.input.live and has_rested:
                log.warning('starting the input "%s" again.', name, exc_info=station.error)
                try:
                    successor = self._new_station(station.config)
                    successor.start()
                except Exception as error:  # plugins may raise anything
                    station.error, station.turned_at = error, time.monotonic()
                else:
                    self._stations = {**self._stations, name: successor}

    def _reload(self) -> None:
        """Everything new is checked before anything old is given up."""
        self._reloading = False
        self._notifier.reloading()
        self._note("reload", None)
        try:
            self._rearrange(self._reread())
        except Exception as error:  # plugins may raise anything
            self._note("reload", f"not reloaded, so the old settings stay: {error}")
        else:
            log.info("reloaded.")
        self._notifier.send("READY=1")

    def _rearrange(self, config: Config) -> None:
        """A station goes with its state folder, so a lone input outlives a change of its name.

        One that has failed starts afresh, but a file that has been heard is not played again.
        """
        reloading.prepare(self._config, config)
        old = {one.config.state_dir: one for one in self._stations.values() if not one.error}
        wanted = {one.state_dir: one for one in config.stations()}
        for folder, one in wanted.items():
            reloading.check_station(one, old.get(folder))
        new = {f: self._new_station(one) for f, one in wanted.items() if f not in old}
        self._stop([station for folder, station in old.items() if folder not in wanted])
        self._config, self._problems, stations = config, {}, {}
        for folder, one in wanted.items():
            try:
                if folder in new:
                    new[folder].start()
                else:
                    old[folder].reload(one)
            except Exception as error:  # It is too late to keep the old settings.
                self._note(f"input {one.name}", f'the input "{one.name}" cannot start: {error}')
            else:
                stations[one.name] = new.get(folder) or old[folder]
        self._stations = stations
        self._journal.configure(config.history)
        self._page.configure(config.web)

    def _stop(self, stations: list[Station]) -> None:
        for station in stations:
            station.stop()
        deadline = time.monotonic() + STOP_SECONDS
        for station in stations:
            station.join(max(deadline - time.monotonic(), 0))

    def _close(self) -> None:
        self._notifier.send("STOPPING=1")
        if self._control:
            self._control.close()
        self._page.close()
        self._stop(list(self._stations.values()))

    def _open_control(self) -> None:
        """Tried again each minute, for a disk that has recovered."""
        state_dir = self._config.state_dir
        try:
            self._control = self._control or control.ControlServer(state_dir, self._commands)
        except OSError as error:
            self._note("state", f"cannot write to {state_dir}: {error.strerror}.")
        else:
            self._note("state", None)

    def _command_tables(self) -> dict[str, control.Commands]:
        return {name: station.parts.commands for name, station in self._stations.items()}

    def _commands(self, command: str, name: str | None) -> control.Commands:
        """With several inputs, a station's commands need its name, except for `status`."""
        own: control.Commands = {
            "page": self._page.command,
            "history_sync": lambda _: self._journal.sync(),
            "history_erase": lambda arguments: self._journal.erase(arguments.get("name")),
        }
        if command in own:
            return own
        tables = self._command_tables()
        choice = f"Choose one with --input: {', '.join(tables)}."
        if name is None and len(tables) > 1 and command != "status":
            raise UsageError(f"the daemon has several inputs. {choice}")
        if name is not None and name not in tables:
            hint = did_you_mean(name[:100], tables)
            raise UsageError(f'the daemon has no input "{name[:100]}".{hint} {choice}')
        return {**tables[name or next(iter(tables))], **own}

    def _note(self, topic: str, problem: str | None) -> None:
        """Set or clear the one problem that `topic` may have. Every station's health shows it."""
        if problem == self._problems.get(topic):
            return
        if problem:
            log.warning("%s", problem)
        self._problems = {k: v for k, v in {**self._problems, topic: problem}.items() if v}
        for station in self._stations.values():
            station.wake()

    def _all_problems(self) -> tuple[str | None, ...]:
        return *self._problems.values(), self._journal.problem, self._page.problem

    def _on_signal(self, number: int, _frame: object) -> None:
        if self._stopping and number == signal.SIGINT:
            raise KeyboardInterrupt
        self._reloading |= number == signal.SIGHUP
        self._stopping |= number != signal.SIGHUP
