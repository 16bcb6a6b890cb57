"""In the child: record from PortAudio. This stays small, so it uses no NumPy."""

import time
from typing import Any, NoReturn

import pyaudio

from edged.capture import wire
from edged.capture.devices import Device, choose, inputs
from edged.errors import EdgedError

_USUAL_RATE = 48_000
_LATE_SECONDS = 0.75


def _devices(audio: Any) -> list[Device]:
    return inputs(map(audio.get_device_info_by_index, range(audio.get_device_count())))


def _default(audio: Any) -> int | None:
    try:
        return int(audio.get_default_input_device_info()["index"])
    except OSError:
        return None


def _rate(audio: Any, device: Device, channels: int) -> int:
    """PortAudio suggests 44.1 kHz wherever it works, but sound servers and chips run at 48."""
    try:
        audio.is_format_supported(_USUAL_RATE, device.index, channels, pyaudio.paFloat32)
    except ValueError:
        return device.rate
    return _USUAL_RATE


def describe() -> str:
    """A line for each input device."""
    audio, lines = pyaudio.PyAudio(), []
    for device in _devices(audio):
        if device.index is None:
            facts = "busy, or not open to this user"
        else:
            channels = "mono" if device.channels == 1 else f"up to {device.channels} channels"
            facts = f"{channels}, {_rate(audio, device, min(device.channels, 2))} Hz"
            facts += ", the default" if device.index == _default(audio) else ""
        lines.append(f"mic:{device.name}\t{facts}")
    return "\n".join(lines)


def record(
    sender: wire.Sender, wanted: str, known: str, rate: int | None, channels: int
) -> NoReturn:
    """Send blocks of up to `channels` channels. Float32 keeps all of a device's 24 bits."""
    audio = pyaudio.PyAudio()
    device = choose(_devices(audio), wanted, known, _default(audio))
    channels = min(channels, device.channels)
    rate = rate or _rate(audio, device, channels)
    frames = wire.BLOCK_SECONDS * rate
    while True:
        try:
            stream = audio.open(
                rate,
                channels,
                pyaudio.paFloat32,
                input=True,
                input_device_index=device.index,
                frames_per_buffer=frames // 2,
            )
        except OSError as error:
            raise EdgedError(
                f"cannot be opened at {rate} Hz ({error.strerror}). "
                "Close other programs that use it, or change input.rate in the config."
            ) from error
        sender.text(wire.OPENED, device.name)
        last = time.monotonic()
        try:
            while True:
                pcm = stream.read(frames)
                ended = time.monotonic() - stream.get_read_available() / rate
                if ended - last > wire.BLOCK_SECONDS + _LATE_SECONDS:
                    break  # it paused somewhere in this block, or this process did
                sender.audio(pcm, rate, channels, ended)
                last = ended
        except OSError as error:
            if error.errno != pyaudio.paInputOverflowed:
                raise EdgedError(f"it was unplugged or has failed ({error.strerror}).") from error
        sender.text(wire.GAP, time.monotonic() - last)
        stream.close()
