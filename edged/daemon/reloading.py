"""Find out whether a new config would work, while the old one still runs."""

import importlib
import sys
from importlib.metadata import entry_points

from edged.daemon.config import Config
from edged.daemon.station import Station
from edged.errors import UsageError, require_extra
from edged.features import registry
from edged.model.file import Model
from edged.outputs.mqtt.login import check_files


def prepare(old: Config, new: Config) -> None:
    """Refuse another state folder, and find other packages' plugins afresh."""
    if new.state_dir != old.state_dir:
        raise UsageError("another state folder needs a restart.")
    classes = [entry.plugin for entry in registry.installed().values() if entry.plugin]
    modules = {cls.__module__ for cls in classes} | {p.module for p in entry_points(group="edged")}
    for module in modules:
        if not module.startswith("edged_plugins."):
            sys.modules.pop(module, None)  # running plugins keep their old code
    importlib.invalidate_caches()
    registry.installed.cache_clear()


def check_station(config: Config, station: Station | None) -> None:
    """Refuse a config that `station`, or a new one, could not carry on with."""
    if config.input.kind == "mic":
        require_extra("mic", "A microphone", "pyaudio")
    if config.mqtt.url:
        check_files(config.mqtt)
    if config.fleet.public_key_file:
        from edged.fleet.keys import load_public_key

        load_public_key(config.fleet.public_key_file)
    if station is None:
        return
    old = station.config.input
    if config.input != old and not (config.input.live and old.live):
        raise UsageError("a change of [input] to or from a file or standard input needs a restart.")
    model = station.parts.models.check(config.model, config.features, config.numerics)
    _try_pipeline(model, config, station)


def _try_pipeline(model: Model, config: Config, station: Station) -> None:
    """Fixed numerics do not work at every rate."""
    heard = station.parts.condition.input
    if heard.rate and heard.channels:
        features = [name for name in config.features or () if name in model.plugins] or None
        model.pipeline(heard.rate, heard.channels, features, config.numerics)
