import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from edged.archive.files import find_recordings
from edged.archive.runner import run_files
from edged.errors import EdgedError
from tests.rigs.orders import obey, orders, starts, wait_until

ROOT = Path(__file__).parents[2]
SCRIPT = """
import sys
from edged.archive.runner import run_files
from tests.rigs.orders import obey
for outcome in run_files(obey, str, sys.argv[1:], identity=["test"], jobs=2):
    print(outcome.result or outcome.error, flush=True)
"""


def start(files):
    command = [sys.executable, "-c", SCRIPT, *files]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)


def unfinished():
    return list(Path(os.environ["XDG_CACHE_HOME"]).glob("edged/unfinished/*.sqlite"))


def run_some(files, count, identity="one"):
    outcomes = run_files(obey, str, files, identity=[identity], jobs=1)
    results = [next(outcomes).result for _ in range(count)]
    outcomes.close()
    return results


def test_bad_files_and_a_crash_cost_no_other_file(tmp_path):
    texts = [str(number) for number in range(40)]
    texts[3], texts[10], texts[20] = "refuse", "trip", "crash"
    files = orders(tmp_path, *texts)
    lines = start(files).communicate()[0].splitlines()
    texts[3], texts[10] = f"{files[3]}: refused", f"{files[10]}: ZeroDivisionError: tripped"
    assert lines.pop(20).startswith(f"{files[20]}: working on it ended the process")
    assert lines == texts[:20] + texts[21:]
    assert not unfinished()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_an_ended_run_leaves_no_worker_and_is_resumed(tmp_path, ending):
    texts = ["a", "b", "wait", "wait", "c"]
    files = orders(tmp_path, *texts)
    with start(files) as first:
        assert [first.stdout.readline() for _ in range(2)] == ["a\n", "b\n"]
        workers = [psutil.Process(wait_until(lambda f=f: starts(f))[0]) for f in files[2:4]]
        first.send_signal(ending)

    def is_gone(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert workers[0] != workers[1]
    wait_until(lambda: all(map(is_gone, workers)))
    (tmp_path / "go").touch()
    assert start(files).communicate()[0].split() == texts
    assert [len(starts(file)) for file in files] == [1, 1, 2, 2, 1]
    assert not unfinished()


def test_a_changed_file_or_other_options_are_not_resumed(tmp_path):
    files = orders(tmp_path, "a", "b", "c")
    run_some(files, 2)
    Path(files[0]).write_text("new")
    assert run_some(files, 2) == ["new", "b"]
    assert [len(starts(file)) for file in files] == [2, 1, 0]
    run_some(files, 2, identity="another")
    assert [len(starts(file)) for file in files] == [3, 2, 0]


def test_a_damaged_record_or_no_cache_folder_costs_only_time(tmp_path, monkeypatch, caplog):
    files = orders(tmp_path, "a", "b", "c")
    run_some(files, 2)
    unfinished()[0].write_bytes(b"rubbish" * 1000)
    assert run_some(files, 3) == ["a", "b", "c"]
    monkeypatch.setenv("XDG_CACHE_HOME", files[0])
    assert run_some(files, 3) == ["a", "b", "c"]
    assert "cannot be resumed" in caplog.text


def test_folders_give_each_recording_once(tmp_path):
    for name in ("b/2.WAV", "b/1.flac", "a.mp3", "b/._1.flac", ".Trashes/3.wav", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    (tmp_path / "twin.mp3").symlink_to(tmp_path / "a.mp3")
    found = find_recordings([tmp_path, tmp_path / "b", tmp_path / "notes.txt"])
    names = [os.path.relpath(file, tmp_path) for file in found]
    assert names == ["a.mp3", "b/1.flac", "b/2.WAV", "notes.txt"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(EdgedError, match="empty: no audio files"):
        find_recordings([tmp_path / "empty"])
