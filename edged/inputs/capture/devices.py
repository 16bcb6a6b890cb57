"""Names of microphones that stay the same when ALSA numbers its cards anew."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from edged.errors import EdgedError

_NUMBERS = re.compile(r" *\((?:plug)?hw:(\d+),(\d+)\)")
_CARD = re.compile(r"^ *(\d+) \[.*?\]: .*? - (.*)\n(?:.* at (usb-[^,\s]+))?", re.MULTILINE)
_CAPTURE = re.compile(r"^(\d+)-(\d+): .*? : (.*?) : .*capture", re.MULTILINE)


class Device(NamedTuple):
    """`number` is PortAudio's index, and None for hardware that it cannot open."""

    name: str
    number: int | None = None
    channels: int = 0
    rate: int = 0

    @property
    def product(self) -> str:
        """The name without the USB socket that it is plugged into."""
        return self.name.partition(" at usb-")[0]


def _hardware(proc: Path) -> dict[tuple[int, ...], str]:
    """The kernel's capture devices by card and device number. PortAudio leaves out busy ones."""
    try:
        cards, pcms = ((proc / name).read_text(errors="replace") for name in ("cards", "pcm"))
    except OSError:
        return {}
    known = {int(number): (name, port) for number, name, port in _CARD.findall(cards)}
    found: dict[tuple[int, ...], str] = {}
    for card, number, pcm in _CAPTURE.findall(pcms):
        name, port = known.get(int(card), ("", ""))
        found[int(card), int(number)] = f"{name}: {pcm or '-'}" + (f" at {port}" if port else "")
    return found


def inputs(infos: Iterable[Mapping[str, Any]], proc: Path = Path("/proc/asound")) -> list[Device]:
    """Every input device, from PortAudio's descriptions and the kernel's."""
    hardware, devices = _hardware(proc), []
    for info in infos:
        if info["maxInputChannels"]:
            numbers = _NUMBERS.search(info["name"])
            key = tuple(map(int, numbers.groups())) if numbers else ()
            name = hardware.pop(key, _NUMBERS.sub("", info["name"]))
            rate = round(info["defaultSampleRate"])
            devices.append(Device(name, info["index"], info["maxInputChannels"], rate))
    return devices + [Device(name) for name in hardware.values()]


def _matching(devices: Sequence[Device], wanted: str) -> list[Device]:
    """Those with just this name, or else with it as whole words in theirs."""
    wanted = _NUMBERS.sub("", wanted)
    words = re.compile(rf"(?<![\w.-]){re.escape(wanted)}(?![\w.-])", re.IGNORECASE)
    exact = [device for device in devices if wanted in (device.name, device.product)]
    return exact or [device for device in devices if words.search(device.name)]


def choose(devices: Sequence[Device], wanted: str, known: str, default: int | None) -> Device:
    """The one device that `wanted` names, or the default if that is empty.

    `known` is the device that answered to the name before. No other product is taken for it.
    """
    if not wanted:
        found = [device for device in devices if device.number == default] or list(devices)
    elif (found := _matching(devices, wanted)) and known:
        same = [device for device in found if device.product == Device(known).product]
        if not same:
            raise EdgedError(f'"{known}" is gone. Plug it in, or restart edged to use another.')
        found = [device for device in same if device.name == known] or same
    if not found:
        raise EdgedError(
            f"no {'such ' if wanted else ''}microphone is present. Plug it in, or choose one "
            "that `edged devices` lists."
        )
    if len(found) > 1:
        names = " and ".join(f'"mic:{device.name}"' for device in found)
        raise EdgedError(f"that could be {names}. Name one of them as the source.")
    if found[0].number is None:
        raise EdgedError(
            "it is busy, or not open to this user. Stop the program that records from it, "
            'and see that this user is in the group "audio".'
        )
    return found[0]
