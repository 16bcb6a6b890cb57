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
        ({"command": ("curl", "-u", "me:pass")}, "command", "command curl"),
        ({"command": ("curl",), "source": "mic"}, "mic", "mic"),
    ],
)
def test_kinds_and_names_without_secrets(settings, kind, name):
    found = InputSettings(**settings)
    assert (found.kind, found.name) == (kind, name)


@pytest.mark.parametrize("source", ["ftp://me:hush@cam/", "rtsp://me:hush/x@cam/", "http://"])
def test_a_bad_address_is_refused_without_being_quoted(source):
    with pytest.raises(ValueError, match="address looks like") as caught:
        InputSettings(source=source)
    assert "hush" not in str(caught.value)
