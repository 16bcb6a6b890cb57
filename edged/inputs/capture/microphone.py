"""In the child: record from PortAudio. This stays small, so it uses no NumPy."""

import itertools
import time
from typing import Any, NamedTuple, NoReturn

import pyaudio

from edged.base.step import STEP_SECONDS
from edged.errors import EdgedError
from edged.inputs.capture import wire
from edged.inputs.capture.devices import Device, choose, inputs

_USUAL_RATE = 48_000
_LATE_SECONDS = 0.75
_PIECES = 10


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
        audio.is_format_supported(_USUAL_RATE, device.number, channels, pyaudio.paFloat32)
    except ValueError:
        return device.rate
    return _USUAL_RATE


def describe() -> str:
    """A line for each input device."""
    audio, lines = pyaudio.PyAudio(), []
    for device in _devices(audio):
        if device.number is None:
            facts = "busy, or not open to this user"
        else:
            channels = "mono" if device.channels == 1 else f"up to {device.channels} channels"
            facts = f"{channels}, {_rate(audio, device, min(device.channels, 2))} Hz"
            facts += ", the default" if device.number == _default(audio) else ""
        lines.append(f"mic:{device.name}\t{facts}")
    return "\n".join(lines)


def record(
    sender: wire.Sender, wanted: str, known: str, rate: int | None, channels: int
) -> NoReturn:
    """Send blocks of up to `channels` channels, until the microphone fails."""
    audio = pyaudio.PyAudio()
    device = choose(_devices(audio), wanted, known, _default(audio))
    channels = min(channels, device.channels)
    recorder = _Recorder(sender, audio, device, rate or _rate(audio, device, channels), channels)
    try:
        kind = recorder.await_sound()
        while True:
            recorder.send_until_gap(kind)
    except OSError as error:
        raise EdgedError(f"it was unplugged or has failed ({error.strerror}).") from error


class _Recorder(NamedTuple):
    sender: wire.Sender
    audio: Any
    device: Device
    rate: int
    channels: int

    def await_sound(self) -> bytes:
        """The smaller sample type that keeps all the bits of the first sound to be heard.

        PortAudio converts to either type, and does not tell which the device has.
        """
        frames = STEP_SECONDS * self.rate // _PIECES
        stream = self._open(wire.FLOAT32, frames)
        for count in itertools.count(1):
            piece = stream.read(frames, exception_on_overflow=False)
            if piece != bytes(len(piece)):
                break
            if count % _PIECES == 0:
                self._send(wire.FLOAT32, piece * _PIECES, time.monotonic())
        stream.close()
        exact = all((sample * 32768).is_integer() for sample in memoryview(piece).cast("f"))
        return wire.INT16 if exact else wire.FLOAT32

    def send_until_gap(self, kind: bytes) -> None:
        frames = STEP_SECONDS * self.rate
        stream, last = self._open(kind, frames // 2), time.monotonic()
        try:
            while True:
                pcm = stream.read(frames)
                ended = time.monotonic() - stream.get_read_available() / self.rate
                if ended - last > STEP_SECONDS + _LATE_SECONDS:
                    break  # it paused somewhere in this block, or this process did
                self._send(kind, pcm, ended)
                last = ended
        except OSError as error:
            if error.errno != pyaudio.paInputOverflowed:
                raise
        self.sender.text(wire.GAP, time.monotonic() - last)
        stream.close()

    def _open(self, kind: bytes, frames_per_buffer: int) -> Any:
        try:
            stream = self.audio.open(
                self.rate,
                self.channels,
                pyaudio.paInt16 if kind == wire.INT16 else pyaudio.paFloat32,
                input=True,
                input_device_index=self.device.number,
                frames_per_buffer=frames_per_buffer,
            )
        except OSError as error:
            raise EdgedError(
                f"cannot be opened at {self.rate} Hz ({error.strerror}). "
                "Close other programs that use it, or change input.rate in the config."
            ) from error
        self.sender.text(wire.OPENED, self.device.name)
        return stream

    def _send(self, kind: bytes, pcm: bytes, ended: float) -> None:
        self.sender.audio(kind, pcm, self.rate, self.channels, ended)
