"""A real Dask scheduler and two workers, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from edged.archive import workers
from edged.archive.jobs import classify_job
from edged.archive.runner import run_files
from edged.cli import main
from edged.errors import EdgedError
from edged.train.cli import main as train
from tests.rigs.orders import obey, orders, starts, wait_until


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address and process. The workers have another working directory."""
    with ExitStack() as stack:

        def launch(program, *words):
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *words]
            command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(
                [*command, "--no-dashboard"],
                cwd=tmp_path,
                env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
                stderr=subprocess.DEVNULL,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        file = tmp_path / "scheduler.json"
        scheduler = launch("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            launch("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        yield address, scheduler


def test_a_cluster_that_loses_a_worker_and_then_its_scheduler(
    cluster, cards, scene_model, tmp_path, capsys, caplog, monkeypatch
):
    address, scheduler = cluster
    texts = ["a", "warn", "wait", "refuse", "wait", "b"]
    files = orders(tmp_path, *texts)

    def run(files):
        return [outcome.result for outcome in run_files(obey, str, files, scheduler=address)]

    with ThreadPoolExecutor() as pool:
        results = pool.submit(run, files)
        os.kill(wait_until(lambda: starts(files[2]))[0], signal.SIGKILL)
        (tmp_path / "go").touch()
        assert results.result() == ["a", "warn", "wait", None, "wait", "b"]
        assert len(set(starts(files[2]))) == 2

        monkeypatch.chdir(cards)
        words = ["classify", ".", "--model", str(scene_model), "--timeline", "--sounds", "--json"]
        local = main([*words, "--jobs", "1"]), capsys.readouterr().out, caplog.messages[-1]
        remote = main([*words, "--scheduler", address]), capsys.readouterr().out
        assert (*remote, caplog.messages[-1]) == local
        assert len(local[1].splitlines()) == 4

        for name, where in (("a", ["--jobs", "1"]), ("b", ["--scheduler", address])):
            assert train(["discover", "forest", "--out", f"{tmp_path}/{name}.csv", *where]) == 0
        assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()

        (tmp_path / "go").unlink()
        before = len(starts(files[2]))
        results = pool.submit(run, files[2:3])
        wait_until(lambda: len(starts(files[2])) > before)
        monkeypatch.setattr(workers, "_CONNECT_SECONDS", 1)
        scheduler.kill()
        with pytest.raises(EdgedError, match="scheduler went away"):
            results.result()


def test_a_scheduler_that_is_not_there(cards, capsys, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert main(["levels", str(cards), "--scheduler", address]) == 1
    assert "cannot reach the Dask scheduler" in capsys.readouterr().err


def test_a_worker_with_another_model_refuses(cards, scene_model):
    job = replace(classify_job("starter", {}), model=str(scene_model))
    with pytest.raises(EdgedError, match="but this worker has"):
        job(next(cards.rglob("c.wav")))
