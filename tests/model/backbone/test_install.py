"""Reading checkpoints, downloading from a loopback server, and finding what was installed."""

import hashlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.cli import main
from edged.errors import EdgedError
from edged.model.backbone import checkpoint, install, installed
from tests.rigs.backbone import checkpoint_bytes, random_weights


@pytest.fixture(autouse=True)
def no_real_places(monkeypatch, tmp_path):
    monkeypatch.setattr(install, "URL", "file:///nonexistent")
    monkeypatch.setattr("sys.prefix", str(tmp_path / "venv"))
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def release(monkeypatch, random_checkpoint):
    """Pins the random checkpoint, and serves `release.body` in its place, after a redirect."""
    content = random_checkpoint.read_bytes()

    class Handler(BaseHTTPRequestHandler):
        body, status = content, 200

        def do_GET(self):
            self.send_response(302 if self.path == "/release" else self.status)
            self.send_header("Location", "/asset")
            self.end_headers()
            if self.path == "/asset":
                self.wfile.write(self.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(install, "URL", f"http://127.0.0.1:{server.server_port}/release")
        monkeypatch.setattr(install, "SIZE", len(content))
        monkeypatch.setattr(install, "SHA256", hashlib.sha256(content).hexdigest())
        yield Handler
        server.shutdown()


def test_download_show_and_remove(release, random_backbone_file, capsys):
    assert main(["backbone"]) == 1
    assert main(["backbone", "install"]) == 0
    assert installed.user_path().read_bytes() == random_backbone_file.read_bytes()
    assert main(["backbone"]) == 0
    assert main(["backbone", "remove"]) == 0
    assert main(["backbone"]) == 1
    assert "edged backbone install" in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        (lambda body: body[:1000], 200, "only 1,000 of"),
        (lambda body: body[:-1] + b"!", 200, "SHA-256 differs"),
        (lambda body: body + b"more", 200, "SHA-256 differs"),
        (lambda body: b"", 404, "Not Found"),
    ],
)
def test_a_bad_download_leaves_the_old_backbone(release, backbone, capsys, change, status, cause):
    release.body, release.status = change(release.body), status
    assert main(["backbone", "install"]) == 1
    assert cause in capsys.readouterr().err
    assert backbone.is_symlink()
    assert list(backbone.parent.iterdir()) == [backbone]


@pytest.mark.parametrize(("listens", "cause"), [(False, "refused"), (True, "timed out")])
def test_offline_names_the_way_out(monkeypatch, capsys, listens, cause):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
            monkeypatch.setattr(install, "TIMEOUT_SECONDS", 0.1)
        monkeypatch.setattr(install, "URL", f"http://127.0.0.1:{silent.getsockname()[1]}/")
        assert main(["backbone", "install"]) == 1
    message = capsys.readouterr().err
    assert cause in message
    assert "--from FILE" in message
    assert installed.find() is None


def test_a_service_finds_the_copy_beside_the_program(random_checkpoint, capsys):
    assert main(["backbone", "install", "--system", "--from", str(random_checkpoint)]) == 0
    assert installed.find() == installed.program_path()
    assert main(["backbone", "remove"]) == 1
    assert "remove --system" in capsys.readouterr().err
    assert main(["backbone", "remove", "--system"]) == 0
    assert installed.find() is None


def test_tensors_are_read_with_their_strides():
    state = {"a": np.arange(6, dtype="<f4").reshape(2, 3).T}
    np.testing.assert_array_equal(checkpoint.read_weights(checkpoint_bytes(state))["a"], state["a"])


def test_no_code_in_a_checkpoint_is_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(EdgedError, match="more than weights"):
        checkpoint.read_weights(checkpoint_bytes({"a": Touch()}))
    assert not (tmp_path / "ran").exists()


@given(st.integers(0, 400), st.integers(1, 255))
def test_a_damaged_checkpoint_is_refused_or_read_whole(position, flip):
    content = bytearray(checkpoint_bytes({"a": np.ones(30, "<f4")}))
    content[position] ^= flip
    try:
        weights = checkpoint.read_weights(bytes(content))
    except EdgedError:
        return
    assert weights["a"].tolist() == [1] * 30


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"features.0.0.weight": np.zeros((16, 1, 3, 3), "<f4")}, "features.0.0.weight is shaped"),
        ({"classifier.5.bias": None}, "classifier.5.bias is missing"),
        ({"features.0.1.running_var": np.full(8, -1, "<f4")}, "not finite"),
    ],
)
def test_other_weights_are_refused(tmp_path, capsys, change, cause):
    (tmp_path / "other.pt").write_bytes(checkpoint_bytes(random_weights() | change))
    assert main(["backbone", "install", "--from", str(tmp_path / "other.pt")]) == 1
    assert cause in capsys.readouterr().err
    assert installed.find() is None


def test_one_session_follows_the_installed_file(backbone):
    with ThreadPoolExecutor(4) as pool:
        (first,) = set(pool.map(lambda _: installed.load(), range(8)))
    content = bytearray(backbone.read_bytes())
    backbone.unlink()
    with pytest.raises(EdgedError, match="not installed"):
        installed.load()
    backbone.write_bytes(content)
    assert installed.load() is not first
    assert installed.load().sha256 == first.sha256


def test_a_flipped_bit_is_noticed(backbone, capsys):
    content = bytearray(backbone.read_bytes())
    content[len(content) // 2] ^= 1
    backbone.unlink()
    backbone.write_bytes(content)
    assert main(["backbone"]) == 1
    assert "damaged" in capsys.readouterr().err
