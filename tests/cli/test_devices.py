import subprocess
import sys

import pytest

from edged.cli import main


def test_devices_are_listed_as_sources_without_alsa_noise(microphone, capfd):
    assert main(["devices"]) == 0
    out, err = capfd.readouterr()
    assert {"mic:vmic", "mic:vmic2"} <= {line.split("\t")[0] for line in out.splitlines()}
    assert not err


@pytest.mark.parametrize("command", ["devices", "run"])
def test_a_missing_extra_is_one_message(command):
    program = "import sys; sys.modules['pyaudio'] = None; import edged.__main__"
    done = subprocess.run([sys.executable, "-c", program, command], capture_output=True, text=True)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert 'needs the "mic" extra' in line
