import os
import shlex
import subprocess
import sys

from edged.demo.scenes import generate, write_wav


def classify(path, redirect="", **env):
    command = f"{shlex.join([sys.executable, '-m', 'edged', 'classify', str(path)])} {redirect}"
    return subprocess.run(command, shell=True, env=os.environ | env, capture_output=True, text=True)


def test_text_that_the_terminal_cannot_show_is_escaped(tmp_path):
    write_wav(tmp_path / "кафе.wav", generate("rain", 2))
    done = classify(tmp_path / "кафе.wav", PYTHONIOENCODING="latin-1")
    assert (done.returncode, done.stderr) == (0, "")
    assert r"\u043a\u0430" in done.stdout


def test_a_closed_standard_output_is_no_error(tmp_path):
    write_wav(tmp_path / "rain.wav", generate("rain", 2))
    done = classify(tmp_path / "rain.wav", ">&-")
    assert (done.returncode, done.stderr) == (0, "")
