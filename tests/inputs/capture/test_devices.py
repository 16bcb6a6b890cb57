import pytest

from edged.errors import EdgedError
from edged.inputs.capture.devices import Device, choose, inputs

CARDS = """\
 0 [Headphones     ]: bcm2835_headpho - bcm2835 Headphones
                      bcm2835 Headphones
 1 [Device         ]: USB-Audio - USB PnP Sound Device
                      C-Media Inc. USB PnP Sound Device at usb-0000:01:00.0-1.2, full speed
 2 [Device_1       ]: USB-Audio - USB PnP Sound Device
                      C-Media Inc. USB PnP Sound Device at usb-0000:01:00.0-1.3, full speed
"""
PCM = """\
00-00: bcm2835 Headphones : bcm2835 Headphones : playback 8
01-00: USB Audio : USB Audio : capture 1
02-00: USB Audio : USB Audio : playback 1 : capture 1
"""
PRODUCT = "USB PnP Sound Device: USB Audio"


def info(index, name, channels=1):
    return {"index": index, "name": name, "maxInputChannels": channels, "defaultSampleRate": 44100}


@pytest.fixture
def twins(tmp_path):
    """Two microphones of one make. The first is busy, so PortAudio does not list it."""
    (tmp_path / "cards").write_text(CARDS)
    (tmp_path / "pcm").write_text(PCM)
    infos = [info(0, "bcm2835 Headphones: - (hw:0,0)", 0), info(1, f"{PRODUCT} (hw:2,0)")]
    return inputs(infos, tmp_path)


def test_a_busy_microphone_is_not_replaced_by_its_twin(twins):
    with pytest.raises(EdgedError, match=r"could be .*1\.3.* and .*1\.2"):
        choose(twins, "USB Audio", "", 1)
    with pytest.raises(EdgedError, match="busy"):
        choose(twins, "usb-0000:01:00.0-1.2", "", 1)
    with pytest.raises(EdgedError, match="busy"):
        choose(twins, "USB Audio", f"{PRODUCT} at usb-0000:01:00.0-1.2", 1)
    assert choose(twins, "usb-0000:01:00.0-1.3", "", 1).number == 1


def test_card_numbers_in_a_name_do_not_count(tmp_path):
    devices = inputs(
        [info(0, "Webcam: USB Audio (hw:1,0)"), info(1, f"{PRODUCT} (hw:2,0)")], tmp_path
    )
    assert choose(devices, f"{PRODUCT} (hw:1,0)", "", 0).number == 1


@pytest.mark.parametrize("other", ["hall2", "hall-2", "hall_b", "townhall"])
def test_part_of_a_word_is_no_match(other):
    with pytest.raises(EdgedError, match="no such microphone"):
        choose([Device(other, 0)], "hall", "", 0)


def test_the_microphone_in_use_may_change_sockets_but_not_its_make():
    known = f"{PRODUCT} at usb-1.2"
    webcam, moved = Device("Webcam: USB Audio", 0), Device(f"{PRODUCT} at usb-1.4", 1)
    assert choose([webcam, moved], "usb audio", known, 0) == moved
    with pytest.raises(EdgedError, match="is gone"):
        choose([webcam], "usb audio", known, 0)
