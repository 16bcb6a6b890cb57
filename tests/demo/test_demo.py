"""`edged demo`, as a process."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest

from edged.demo.scenes import SCENES, generate, write_wav
from tests.deploy.test_units import PLAIN, allowed_system_calls
from tests.rigs.page import fetch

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


@pytest.mark.parametrize(
    ("flag", "page_address"), [("--stay", "127.0.0.1"), ("--network", "0.0.0.0")]
)
def test_it_stays_past_the_end_of_a_file_and_leaves_no_process(tmp_path, flag, page_address):
    too_short_for_a_label = generate("rain", 0.5, rate=16000)
    write_wav(tmp_path / "heard.wav", too_short_for_a_label, 16000)
    command = [*DEMO, flag, Path(os.pardir, "heard.wav")]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(found[0] for line in demo.stdout if (found := re.search(r"http\S+", line)))
            assert next(line for line in demo.stdout if received(line))
            state = json.loads(fetch(link, f"/api/state?{urlsplit(link).query}")[1])
            assert state["may_change"]
            assert state["health"]["input"]["state"] == "ok"
            family = [demo, *demo.children(recursive=True)]
            sockets = [end for process in family for end in process.net_connections()]
            assert {end.laddr.ip for end in sockets} == {"127.0.0.1", page_address}
        finally:
            demo.terminate()
    assert not [process for process in family if process.is_running()]
