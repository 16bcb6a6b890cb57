"""All the parts of one station: opening them, keeping them up with the config, and closing them."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from edged.analysers.scene.decision import Verdict
from edged.base.clock import Clock
from edged.daemon.calibration import Calibration
from edged.daemon.config import Config
from edged.daemon.health import Condition, HealthPace
from edged.daemon.hearing import Hearing, Setup, no_backbone, setup_of
from edged.daemon.outputs import Outputs, settings_of
from edged.daemon.process import Process
from edged.daemon.report import Reporter
from edged.errors import EdgedError
from edged.inputs.capture.source import Source
from edged.journal.writer import Journal
from edged.model.store import STARTER, ModelStore
from edged.outputs.control import Commands
from edged.teach.teacher import Teacher

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shared:
    """What the stations of one daemon have in common. The callables are safe on any thread."""

    journal: Journal
    process: Process
    fast: bool
    names: Callable[[], tuple[str, ...]]
    page_url: Callable[[], str | None]
    problems: Callable[[], tuple[str | None, ...]]
    on_end: Callable[[], None]


class Equipment:
    """Making one loads its model, and two calls open all else. `key` names it in the journal.

    The station's thread changes it. Each part is replaced whole, so any thread may look at it.
    """

    source: Source
    teacher: Teacher
    hearing: Hearing
    outputs: Outputs
    commands: Commands

    def __init__(self, config: Config, key: str, shared: Shared) -> None:
        self.config, self.shared, self._key = config, shared, key
        self.models = ModelStore(config.state_dir)
        self.models.configure(config.model, config.features, config.numerics)
        self.clock, self.pace = Clock(), HealthPace()
        self.reporter, self.condition = Reporter(self.clock), Condition(config.input)
        self.calibration = Calibration(config.state_dir, config.input)
        self.reload_problem: str | None = None
        self._opened = ExitStack()

    @property
    def is_real_time(self) -> bool:
        return self.config.input.kind == "mic" or not self.shared.fast

    def open_source(self) -> None:
        self.source = Source(self.config.input, fast=self.shared.fast)
        self._opened.callback(lambda: self.source.close())

    def open_the_rest(self, own_commands: Commands) -> None:
        self.teacher = Teacher(self.config.state_dir, self.models, lambda: self.source.wake())
        self._opened.callback(self.teacher.close)
        calibrate = self.calibration.command
        self.commands = {**own_commands, "calibrate": calibrate, **self.teacher.commands}
        self._configure()
        self._use(Hearing(self._setup(), None, real_time=self.is_real_time))
        self._introduce()
        self._open_outputs()
        self._opened.callback(lambda: self.outputs.close())

    def close(self) -> None:
        self._opened.close()

    def reconfigure(self, config: Config) -> None:
        old, self.config = self.config, config
        if config.input != old.input:
            self.source.close()
            self.source = Source(config.input, fast=self.shared.fast)
            self.condition.switch_to(config.input)
            self.calibration.input = config.input
        self._configure()
        self.choose_analysers()
        self._introduce()
        if settings_of(config) != settings_of(old):
            self.outputs.close()
            self._open_outputs()

    def choose_analysers(self) -> None:
        """Take up whatever the config, teaching, the fleet or a calibration has changed."""
        before, setup = self.hearing, self._setup()
        if setup != before.setup:
            hearing = Hearing(setup, before, real_time=self.is_real_time)
            self.report_break(hearing.continue_from(before))
            self._use(hearing)

    def report_break(self, findings: list[object], *, scenes: bool = False) -> None:
        """What was open at a break. A scene that had not settled counts only with `scenes`."""
        kept = [finding for finding in findings if scenes or not isinstance(finding, Verdict)]
        self.reporter.report(kept, self.clock.now())

    def _configure(self) -> None:
        config, self.reload_problem = self.config, None
        try:
            self.models.configure(config.model, config.features, config.numerics)
            if not config.fleet.public_key_file:
                self.models.use_fleet(None)
        except EdgedError as error:  # a file has changed since it was checked
            self.reload_problem = f"the model stays as it was: {error}"
        self.teacher.configure(config.numerics, config.unnamed)
        self._no_backbone = no_backbone(config.numerics)

    def _setup(self) -> Setup:
        calibrated, taught = self.calibration.full_scale_db, self.teacher.sounds
        return setup_of(self.config, self.models.current, taught, calibrated, self._no_backbone)

    def _use(self, hearing: Hearing) -> None:
        self.hearing = hearing
        self.reporter.announce(hearing.vocabulary, hearing.setup.scene.running.model.name)

    def _introduce(self) -> None:
        config, model = self.config, self.models.current.model.name
        log.info('"%s" listens to %s with the model "%s".', config.name, config.input.name, model)
        if model == STARTER:
            log.info("The starter knows only broad scenes. `edged teach LABEL` teaches your own.")
        for note in self.hearing.notes:
            log.info("%s", note)

    def _open_outputs(self) -> None:
        journal = self.shared.journal
        self.outputs = Outputs(self.config, journal, self._key, self.models, self.commands)
        self.reporter.attach(self.outputs.all)
        self.pace = HealthPace()
