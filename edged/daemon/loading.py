"""Turn a config into a working set-up, or find out why not while the old one still runs."""

import importlib
import sys
from contextlib import suppress
from importlib.metadata import entry_points

from edged.daemon.config import Config
from edged.daemon.listener import Setup
from edged.errors import EdgedError, UsageError, require_extra
from edged.features import registry
from edged.features.pipeline import check_numerics
from edged.model.file import Model
from edged.outputs.mqtt.connection import Connection
from edged.teach.models import known_features, model_in_use


def load_setup(config: Config) -> Setup:
    """With the configured model. `features` may also name plugins that only the taught one has."""
    model, features = Model.load(config.model), config.features
    if set(features or ()) - set(model.plugins) and (taught := _taught(config)):
        check_numerics(taught.select(features), config.numerics)
        features = known_features(model, features)
    check_numerics(model.select(features), config.numerics)
    return Setup(model, config.features, config.numerics, config.min_confidence)


def _taught(config: Config) -> Model | None:
    """A store that cannot be opened is the teacher's to report."""
    with suppress(EdgedError, OSError):
        return model_in_use(config.state_dir, config.model)
    return None


def reload_setup(config: Config, old: Setup, audio: tuple[int, int] | None) -> Setup:
    """`audio` is the input's rate and channels. An unchanged model keeps its warm pipeline."""
    _forget_plugins()
    setup = load_setup(config)
    if audio:
        setup.model.pipeline(*audio, known_features(setup.model, setup.features), setup.numerics)
    before, after = ((m.name, m.digest, m.plugins) for m in (old.model, setup.model))
    return setup._replace(model=old.model) if before == after else setup


def _forget_plugins() -> None:
    """Find and import other packages' plugins afresh. Running ones keep their old code."""
    classes = [entry.plugin for entry in registry.installed().values() if entry.plugin]
    modules = {cls.__module__ for cls in classes} | {p.module for p in entry_points(group="edged")}
    for module in modules:
        if not module.startswith("edged_plugins."):
            sys.modules.pop(module, None)
    importlib.invalidate_caches()
    registry.installed.cache_clear()


def check_reload(old: Config, new: Config) -> None:
    """Refuse a config that the running daemon could not carry on with."""
    if new.state_dir != old.state_dir:
        raise UsageError("another state folder needs a restart.")
    if new.input != old.input and not (new.input.live and old.input.live):
        raise UsageError("a change of [input] to or from a file or standard input needs a restart.")
    if new.input.kind == "mic":
        require_extra("mic", "A microphone", "pyaudio")
    if new.mqtt.url:
        Connection(new.mqtt, new.name).close()
