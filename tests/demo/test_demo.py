"""`edged demo`, as a process."""

import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import psutil
import pytest

from edged.demo.scenes import SCENES, generate, write_wav
from tests.deploy.test_units import PLAIN, allowed_system_calls

DEMO = [sys.executable, "-P", "-m", "edged", "demo"]


@pytest.fixture(autouse=True)
def leaves_the_user_alone(tmp_path, monkeypatch):
    """The user's settings would stop a daemon that read them, and no file may be added."""
    home = tmp_path / "a home"
    (home / "edged").mkdir(parents=True)
    (home / "edged/edged.toml").write_text("not TOML")
    for name in ("HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("EDGED_NUMERICS", "wrong")
    monkeypatch.chdir(home)
    yield
    assert sorted(path.name for path in home.rglob("*")) == ["edged", "edged.toml"]


def received(output):
    return re.findall(r"^received +(\w+)", output, re.MULTILINE)


def test_every_scene_arrives_using_only_system_calls_that_the_service_may_make(tmp_path):
    trace = ["strace", "--follow-forks", "--summary-only", "--summary-columns=name", "--output"]
    result = subprocess.run([*trace, tmp_path / "calls", *DEMO], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "generated" in result.stdout
    assert [scene for scene in received(result.stdout) if scene in SCENES] == list(SCENES)
    calls = set(re.findall(r"^\w+$", (tmp_path / "calls").read_text(), re.MULTILINE))
    assert "execve" in calls
    # The daemon lowers the trainer's priority when it is taught.
    assert (calls | {"setpriority"}) - allowed_system_calls(PLAIN) == {"syscall", "total"}


@pytest.mark.parametrize(
    ("content", "message"), [("zeros", "no label arrived"), ("text", "not audio")]
)
def test_it_fails_with_one_message_when_no_label_comes(content, message, tmp_path):
    path = tmp_path / "heard.wav"
    if content == "zeros":
        write_wav(path, np.zeros((6 * 48000, 1), np.float32))
    else:
        path.write_text("words " * 100)
    result = subprocess.run([*DEMO, path], capture_output=True, text=True)
    assert result.returncode == 1
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


def test_it_stays_on_loopback_with_its_page_and_leaves_no_process(tmp_path):
    write_wav(tmp_path / "heard.wav", generate("rain", 90, rate=16000), 16000)
    command = [*DEMO, "--stay", Path(os.pardir, "heard.wav")]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(found[0] for line in demo.stdout if (found := re.search(r"http\S+", line)))
            assert received(next(demo.stdout))
            with urllib.request.urlopen(link) as page:
                assert b"<html" in page.read()
            family = [demo, *demo.children(recursive=True)]
            sockets = [end for process in family for end in process.net_connections()]
            assert {end.laddr.ip for end in sockets} == {"127.0.0.1"}
        finally:
            demo.terminate()
    assert not [process for process in family if process.is_running()]
