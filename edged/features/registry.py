"""Find the installed plugins. pluggy only discovers, and built-ins load like anyone's."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import msgspec
import pluggy

from edged.dsp.frontend import Numerics
from edged.errors import EdgedError, UsageError, did_you_mean
from edged.plugin import Plugin

UNPACKAGED = "this program"


class _Hooks:
    @pluggy.HookspecMarker("edged")
    def edged_plugins(self) -> None:
        """Return a dict of plugin classes by name."""


@dataclass(frozen=True)
class Entry:
    """An installed plugin: its class, or why it did not load."""

    origin: str
    plugin: type[Plugin] | None = None
    error: str | None = None


class PluginRecord(msgspec.Struct, frozen=True):
    """A plugin as models and taught examples store it."""

    plugin: str
    revision: int
    params: dict[str, Any]


def _load(point: EntryPoint) -> dict[str, type[Plugin]]:
    manager = pluggy.PluginManager("edged")
    manager.add_hookspecs(_Hooks)
    manager.register(point.load())
    found = {name: cls for result in manager.hook.edged_plugins() for name, cls in result.items()}
    if not found or not all(issubclass(cls, Plugin) for cls in found.values()):
        raise TypeError("its edged_plugins hook must return subclasses of Plugin by name")
    return found


@cache
def installed() -> dict[str, Entry]:
    """Every plugin by name. Built-ins keep their names. `installed.cache_clear()` looks again."""
    entries: dict[str, Entry] = {}
    points = entry_points(group="edged")
    for point in sorted(points, key=lambda p: (not p.module.startswith("edged_plugins."), p.name)):
        origin = f"{point.dist.name} {point.dist.version}" if point.dist else point.module
        try:
            found = {name: Entry(origin, cls) for name, cls in _load(point).items()}
        except (Exception, SystemExit) as error:
            found = {point.name: Entry(origin, error=f"{type(error).__name__}: {error}")}
        for name, entry in found.items():
            if name in entries:
                taken = Entry(origin, error=f"{entries[name].origin} has taken this name")
                entries[f"{name} ({point.module})"] = taken
            else:
                entries[name] = entry
    return entries


def register(name: str, cls: type[Plugin]) -> None:
    """Make a plugin that no package declares known to this process, as a notebook needs."""
    known = installed().get(name)
    if known and known.origin != UNPACKAGED and known.plugin is not cls:
        raise UsageError(f'{known.origin} has taken the plugin name "{name}". Choose another.')
    if not known or known.origin == UNPACKAGED:
        installed()[name] = Entry(UNPACKAGED, cls)


def plugin_class(name: str) -> type[Plugin]:
    entry = installed().get(name)
    if entry is None:
        raise UsageError(
            f'"{name}" is not an installed plugin.{did_you_mean(name, installed())} '
            "`edged plugins` lists them."
        )
    if entry.plugin is None:
        raise UsageError(f'the plugin "{name}" from {entry.origin} failed to load: {entry.error}')
    return entry.plugin


def create(name: str, params: Mapping[str, Any]) -> Plugin:
    """The plugin `name` with its parameters checked."""
    cls = plugin_class(name)
    for key in params.keys() - cls.__struct_fields__:
        hint = did_you_mean(key, cls.__struct_fields__)
        raise UsageError(f'the plugin "{name}" has no parameter "{key}".{hint}')
    try:
        return msgspec.convert(params, cls)
    except msgspec.ValidationError as error:
        raise UsageError(f'the plugin "{name}": {error}') from error


def unavailable(plugin: Plugin, numerics: Numerics = "float32") -> str | None:
    """Why `plugin` cannot run here now, or None if it can. Cheap enough to ask at each reload."""
    if numerics == "fixed" and not plugin.fixed_point:
        return 'it has no integer form, and the numerics are "fixed".'
    return plugin.unavailable()


def record(plugin: Plugin) -> PluginRecord:
    """What `restore` needs, with every parameter spelt out."""
    names = [name for name, entry in installed().items() if entry.plugin is type(plugin)]
    if not names:
        raise UsageError(f"the plugin {type(plugin).__name__} is neither installed nor registered.")
    return PluginRecord(names[0], plugin.revision, msgspec.json.decode(msgspec.json.encode(plugin)))


def restore(stored: PluginRecord) -> Plugin:
    """The plugin that gives the same numbers as the recorded one did."""
    if stored.plugin not in installed():
        raise EdgedError(
            f'it needs the plugin "{stored.plugin}", which is not installed. '
            "Install that plugin's package beside edged, or train again without it."
        )
    revision = plugin_class(stored.plugin).revision
    if revision != stored.revision:
        raise EdgedError(
            f'it was made with revision {stored.revision} of the plugin "{stored.plugin}", but '
            f"revision {revision} is installed. Install the release that has revision "
            f"{stored.revision}, or train again with `edged-train fit`."
        )
    return create(stored.plugin, stored.params)
