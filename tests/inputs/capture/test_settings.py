import pytest

from edged.inputs.capture.settings import InputSettings


@pytest.mark.parametrize(
    ("settings", "kind", "name"),
    [
        ({}, "mic", "mic"),
        ({"source": "mic:USB Audio"}, "mic", "mic:USB Audio"),
        ({"source": "microphone.wav"}, "file", "microphone.wav"),
        ({"source": "-"}, "stdin", "standard input"),
        ({"source": "RTSP://me:p@ss@cam:554/key?token=1"}, "stream", "rtsp://cam:554"),
        ({"source": " rtsps://me:p%23@[::1]:7441/key\n"}, "stream", "rtsps://[::1]:7441"),
        ({"command": ("curl", "-u", "me:pass")}, "command", "command curl"),
        ({"command": ("curl",), "source": "mic"}, "mic", "mic"),
    ],
)
def test_kinds_and_names_without_secrets(settings, kind, name):
    found = InputSettings(**settings)
    assert (found.kind, found.name) == (kind, name)


@pytest.mark.parametrize(
    "source",
    [
        "ftp://me:hush@cam/",
        "http://",
        "rtsp://me:hush/x@cam/",
        *[f"rtsp://me:{start}{mark}hush@cam/" for mark in "#/?" for start in ("1234", "", "a@b")],
        "rtsp://me:hush",
        "rtsp://me:hush@cam\n/live",
        "me:hush@cam/live",
        "cam/live?token=hush",
        "10.0.0.9:7447/hush",
        "rtsp:/me:hush@cam/live",
        "rtsp:me:hush@cam/live",
        "rtsp//me:hush@cam/live",
        "rtsp:///me:hush@cam/live",
        "rtsp://rtsp://me:hush@cam/live",
        '"rtsp://me:hush@cam/live"',
    ],
)
def test_a_bad_address_is_refused_without_being_quoted(source):
    with pytest.raises(ValueError, match="address looks like") as caught:
        InputSettings(source=source)
    assert "hush" not in str(caught.value)
