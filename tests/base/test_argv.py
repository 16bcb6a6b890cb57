import subprocess
import sys

import pytest

from edged.base.argv import without_secrets

PROGRAM = """
import sys
from edged.base.argv import hide_secrets
hide_secrets(sys.argv[1:])
print(*open("/proc/self/cmdline").read().split("\\0")[3:-1])
print(*sys.argv[1:])
"""


def test_secrets_leave_the_process_list_but_not_the_arguments():
    typed = "--broker mqtt://me:pä@ss@host:1 --broker=me:pw@host http://cam/a?token=k ws://h:80 a@b"
    shown = (
        "--broker mqtt://me:******@host:1 --broker=me:**@host http://cam/********* ws://h:80 a@b"
    )
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, *typed.split()], text=True)
    assert output.splitlines() == [shown, typed]


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://me:hush#hush@cam/live",
        "rtsp://me:hush/hush?hush@cam/live",
        " rtsp://me:hush@cam/live",
        "rtsp://me:hush hush@cam/live",
        "me:hush@cam/live",
        "me:hush://hush@cam/live",
        "//me:hush@cam/live",
        "rtsp:/me:hush@cam/live",
        "rtsp//me:hush@cam/live",
        "rtsp://hush@cam/live",
        "rtsp://me:hush",
        "rtsps://cam:7441/hush?enableSrtp",
        "https://cam/live?mail=a@b&token=hush",
        "cam/live?token=hush",
        "10.0.0.9:7447/hush",
        "cam/user=me&password=hush",
        "--input=http://cam?token=hush",
    ],
)
def test_no_form_of_address_shows_its_secret(address):
    assert "hush" not in without_secrets(f"unrecognized arguments: {address}", [address])


def test_other_words_stay():
    text = "mic:USB (hw:1,0) take@home.wav 12:30.wav http/a.wav mqtt://broker:1883 why?"
    assert without_secrets(text) == text
