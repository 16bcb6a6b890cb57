"""The outputs of one station. This is where a new output is registered."""

from collections.abc import Callable
from functools import partial

from edged.base.messages import Output
from edged.daemon.config import Config
from edged.journal.writer import Journal
from edged.model.store import ModelStore
from edged.outputs import control
from edged.outputs.mqtt.publisher import Delivery, Publisher
from edged.outputs.terminal import Terminal

FLUSH_SECONDS = 10.0


def settings_of(config: Config) -> object:
    """The outputs are opened anew when this changes."""
    return (
        config.name,
        config.is_named,
        config.mqtt,
        config.fleet.public_key_file,
        config.fleet.group,
    )


class Outputs:
    """`key` is the station's in the journal."""

    def __init__(
        self,
        config: Config,
        journal: Journal,
        key: str,
        models: ModelStore,
        commands: control.Commands,
    ) -> None:
        self._journal, has_broker = journal, bool(config.mqtt.url)
        recorder = journal.input(key, config.name, deliver=has_broker)
        terminal = Terminal(config.name if config.is_named else None, only_output=not has_broker)
        self.all: list[Output] = [recorder, terminal]
        self._publisher: Publisher | None = None
        if has_broker:
            follower = None
            if config.fleet.public_key_file:
                from edged.fleet.device import Follower

                follower = Follower(
                    config.fleet, config.mqtt.prefix, config.name, config.state_dir, models
                )
            obey = partial(control.call, commands)
            self._publisher = Publisher(config.mqtt, config.name, recorder.outbox, obey, follower)
            self.all.insert(1, self._publisher)

    def delivery(self) -> Delivery | None:
        return self._publisher.delivery() if self._publisher else None

    def flush(self, give_up: Callable[[], bool]) -> str | None:
        """Why events are left that the broker should have taken, if any are."""
        self._journal.sync()
        if not self._publisher or self._publisher.flush(FLUSH_SECONDS, give_up) or give_up():
            return None
        delivery = self._publisher.delivery()
        if delivery.connected and delivery.problems:
            return " ".join(delivery.problems)
        return f"the broker stayed away for {FLUSH_SECONDS:.0f} s."

    def close(self) -> None:
        self._journal.sync()
        for output in reversed(self.all):
            output.close()
