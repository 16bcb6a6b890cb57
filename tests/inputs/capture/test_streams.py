import subprocess
import time

import numpy as np
import pytest

from edged.demo.scenes import generate, write_wav
from edged.inputs.audio import open_audio
from edged.inputs.capture import source as supervisor
from edged.inputs.capture.source import Chunk, Loss
from tests.inputs.capture.reading import PATIENCE, first
from tests.rigs.streams import PASSWORD, Site, serve_with_tls, serving


@pytest.fixture(autouse=True)
def patient_start(monkeypatch):
    """On a busy machine a slow start would be told as a loss, before the one under test."""
    monkeypatch.setattr(supervisor, "START_SECONDS", PATIENCE)


def test_a_wrong_password_is_reported_and_not_quoted(source, camera):
    reason = first(source(source=camera.url("rtsp", f"not-{PASSWORD}")), Loss).reason
    assert "401" in reason
    assert PASSWORD not in reason


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_camera_that_wants_sha_256_is_explained(source, camera, scheme):
    camera.challenge = 'Digest realm="cam", nonce="1", algorithm="SHA-256"'
    assert "Digest SHA-256" in first(source(source=camera.url(scheme)), Loss).reason


def test_the_full_band_track_is_taken(source, camera):
    camera.rates = 8000, 48000
    assert first(source(source=camera.url("rtsp")), Chunk).rate == 48000


def test_video_is_set_up_for_a_camera_that_needs_it(source, camera):
    camera.needs_video = True
    assert isinstance(source(source=camera.url("rtsp")).read(PATIENCE), Chunk)


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
def test_only_known_certificates_are_trusted(source, camera, tmp_path, monkeypatch, scheme):
    cert = serve_with_tls(camera, tmp_path)
    url = camera.url(scheme).replace("127.0.0.1", "localhost")
    assert "certificate" in source(source=url).read(PATIENCE).reason
    monkeypatch.setenv("SSL_CERT_FILE", str(cert))
    first(source(source=url), Chunk)


def segments(folder, *flags):
    """The pages of 12 s of rain, in segments of 2 s."""
    write_wav(folder / "rain.wav", generate("rain", 12, rate=16000), 16000)
    command = "ffmpeg -v error -i rain.wav -c aac -f hls -hls_time 2 -hls_list_size 0"
    subprocess.run([*command.split(), *flags, "live.m3u8"], cwd=folder, check=True)
    return {f"/hls/{path.name}": path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def site():
    with serving(Site()) as server:
        yield server


def test_live_hls_loses_nothing(source, site, tmp_path, monkeypatch):
    """Segments come two at a time, so the waits are longer than any other source's may be."""
    monkeypatch.setattr(supervisor, "STALL_SECONDS", PATIENCE)
    site.pages = segments(tmp_path)
    lines, asked = site.pages["/hls/live.m3u8"].splitlines(keepends=True), []

    def playlist():
        asked.append(time.monotonic())
        return b"".join(lines[: 4 + 2 * (2 if asked[-1] - asked[0] < 4 else 4)])

    site.pages["/hls/live.m3u8"] = playlist
    opened = source(source=site.url("http", "/hls/live.m3u8"), fast=True)
    chunks = [opened.read(PATIENCE) for _ in range(3)]
    assert [(chunk.gap, chunk.dropped_seconds) for chunk in chunks[1:]] == [(False, 0)] * 2
    (tmp_path / "all.ts").write_bytes(b"".join(site.pages[f"/hls/live{n}.ts"] for n in range(4)))
    with open_audio(tmp_path / "all.ts", end=6) as audio:
        assert np.array_equal(np.vstack([c.pcm for c in chunks]), np.vstack(list(audio.blocks)))


@pytest.mark.parametrize(
    "flags",
    [
        "-hls_enc 1 -hls_enc_key 0123456789abcdef -hls_enc_key_url live.key",
        "-hls_segment_type fmp4",
        "-master_pl_name master.m3u8",
    ],
)
def test_hls_behind_a_login_and_a_redirect(source, site, tmp_path, flags):
    site.pages, site.login = segments(tmp_path, *flags.split()), True
    site.pages["/go.m3u8"] = "/hls/master.m3u8" if "master" in flags else "/hls/live.m3u8"
    url = site.url("http", "/go.m3u8").replace("//", f"//cam:{PASSWORD}@")
    assert source(source=url).read(PATIENCE).pcm.std() > 0.01


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_certificates_of_segments_are_verified(source, site, tmp_path, monkeypatch, scheme):
    with serving(Site()) as other:
        certs = [serve_with_tls(site, tmp_path / "own")] if scheme == "https" else []
        unknown = serve_with_tls(other, tmp_path / "other")
        site.pages = other.pages = segments(tmp_path, "-hls_base_url", other.url("https", "/hls/"))
        trusted = tmp_path / "trusted.pem"
        monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
        trusted.write_text("".join(cert.read_text() for cert in certs))
        url = site.url(scheme, "/hls/live.m3u8")
        assert "not trusted" in source(source=url).read(PATIENCE).reason
        trusted.write_text("".join(cert.read_text() for cert in [*certs, unknown]))
        assert isinstance(source(source=url).read(PATIENCE), Chunk)


def test_a_playlist_reads_no_local_file(source, site, tmp_path):
    site.pages = segments(tmp_path, "-hls_base_url", f"file://{tmp_path}/")
    assert isinstance(source(source=site.url("http", "/hls/live.m3u8")).read(PATIENCE), Loss)
