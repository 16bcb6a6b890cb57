import socket
import stat
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest

from edged.base import folders
from edged.errors import EdgedError, UsageError
from edged.outputs import control


def refuse(_):
    raise UsageError("no")


COMMANDS = {"echo": lambda arguments: arguments, "refuse": refuse, "crash": lambda _: 1 / 0}


@pytest.fixture(params=["s", "long" * 50])
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("c") / request.param
    folder.mkdir()
    (folder / control.SOCKET).touch()  # as a killed daemon leaves it
    with closing(control.ControlServer(folder, lambda *_: COMMANDS)):
        yield folder
    assert not list(folder.iterdir())


def test_results_and_errors_reach_the_caller(folder):
    assert stat.S_IMODE((folder / control.SOCKET).stat().st_mode) == 0o600
    with pytest.raises(UsageError, match=r"^no$"):
        control.request(folder, "refuse")
    with pytest.raises(UsageError, match='Did you mean "echo"'):
        control.request(folder, "ecko")
    with pytest.raises(EdgedError, match="division by zero"):
        control.request(folder, "crash")
    assert control.request(folder, "echo", {"label": "Küche\n"}) == {"label": "Küche\n"}


@pytest.mark.parametrize("line", [b"\xff\n", b"[]\n", b"[" * control.MAX_REQUEST_BYTES], ids=len)
def test_bad_requests_and_idle_clients_hold_nothing_up(folder, line, monkeypatch):
    monkeypatch.chdir(folder)
    with socket.socket(socket.AF_UNIX) as idle, socket.socket(socket.AF_UNIX) as link:
        idle.connect(control.SOCKET)
        link.connect(control.SOCKET)
        link.sendall(line)
        assert b"one line of JSON" in link.recv(1000)
        assert control.request(folder, "echo") == {}


def test_no_daemon(tmp_path):
    with pytest.raises(EdgedError, match="no daemon is running"):
        control.request(tmp_path / "absent", "status")


def test_a_daemon_that_is_still_starting_is_waited_for(tmp_path):
    folders.lock(tmp_path)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(control.request, tmp_path, "echo", {"a": 1})
        assert not wait([reply], timeout=0.3).done
        with closing(control.ControlServer(tmp_path, lambda *_: COMMANDS)):
            assert reply.result() == {"a": 1}
