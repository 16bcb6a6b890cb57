import io
import socket
import subprocess

import numpy as np
import pytest

from edged.demo.scenes import generate, write_wav
from edged.errors import EdgedError
from edged.inputs.audio import open_audio, open_stream

RATE = 48000


@pytest.fixture(scope="module")
def wav(tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / "take.wav"
    write_wav(path, np.hstack([generate("birds", 6), generate("rain", 6)]))
    return path


def read(path, **span):
    with open_audio(path, **span) as audio:
        return np.concatenate(list(audio.blocks))


def convert(source, target, *flags):
    command = ["ffmpeg", "-v", "error", "-i", source, *flags, target]
    return subprocess.run(command, check=True, capture_output=True).stdout


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        *[(f"a.{kind}", []) for kind in ("wav", "flac", "mp3", "m4a", "ogg", "aiff", "webm")],
        ("first.m4a", ["-movflags", "faststart"]),
        ("rf64.wav", ["-rf64", "always"]),
    ],
)
def test_a_whole_file_is_read_and_a_cut_one_refused(wav, tmp_path, name, flags):
    path = tmp_path / name
    convert(wav, path, *flags)
    assert read(path).shape == (pytest.approx(6 * RATE, abs=2048), 2)
    content = path.read_bytes()
    path.write_bytes(content[: len(content) * 2 // 3])
    with pytest.raises(EdgedError, match=f"{name}.*cut off"):
        read(path)


@pytest.mark.parametrize("kind", ["wav", "flac", "mp3", "ogg"])
def test_files_written_through_a_pipe_are_whole(wav, tmp_path, kind):
    path = tmp_path / f"piped.{kind}"
    path.write_bytes(convert(wav, "-", "-f", kind))
    assert len(read(path)) == pytest.approx(6 * RATE, abs=2048)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x80000000])
def test_a_size_that_the_recorder_never_filled_in(wav, tmp_path, size):
    content = bytearray(wav.read_bytes())
    content[4:8], content[40:44] = (size + 36).to_bytes(4, "little"), size.to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(content)
    assert np.array_equal(read(tmp_path / "a.wav"), read(wav))


def test_joined_mp3_files_play_through(wav, tmp_path):
    convert(wav, tmp_path / "a.mp3")
    (tmp_path / "b.mp3").write_bytes((tmp_path / "a.mp3").read_bytes() * 2)
    assert len(read(tmp_path / "b.mp3")) == pytest.approx(12 * RATE, rel=0.01)


def test_a_rate_that_changes_part_way_is_refused(wav, tmp_path):
    parts = [convert(wav, "-", "-ar", rate, "-f", "mp3") for rate in ("48000", "32000")]
    (tmp_path / "a.mp3").write_bytes(b"".join(parts))
    with pytest.raises(EdgedError, match="change part-way"):
        read(tmp_path / "a.mp3")


@pytest.mark.parametrize("kind", ["wav", "flac"])
@pytest.mark.parametrize(("start", "end"), [(0, 2.5), (0.5, 3), (3.25, 5.5), (4, None)])
def test_a_span_is_exact_to_the_sample(wav, tmp_path, kind, start, end):
    convert(wav, tmp_path / f"a.{kind}")
    expected = read(wav)[int(start * RATE) : end and int(end * RATE)]
    assert np.array_equal(read(tmp_path / f"a.{kind}", start=start, end=end), expected)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"", "empty"), (b"hello\n" * 99, "not audio")]
)
def test_bad_files_are_named(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises(EdgedError, match=f"bad.wav.*{cause}"):
        read(tmp_path / "bad.wav")


def test_nan_samples_are_refused(wav, tmp_path):
    path = tmp_path / "float.wav"
    convert(wav, path, "-c", "pcm_f32le")
    path.write_bytes(path.read_bytes()[:-4] + np.float32("nan").tobytes())
    with pytest.raises(EdgedError, match="NaN"):
        read(path)


def test_a_name_is_never_a_url(wav, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = type(wav)("pipe:12:30 %d.wav")
    path.write_bytes(wav.read_bytes())
    assert np.array_equal(read(path), read(wav))


def test_playlists_reach_no_host_and_no_other_file(wav, tmp_path):
    convert(wav, tmp_path / "other.aac")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.aac"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{}\n#EXT-X-ENDLIST\n"
        lists = {
            "remote.m3u8": hls.format(url),
            "local.m3u8": hls.format("other.aac"),
            "joined.wav": "ffconcat version 1.0\nfile other.aac\n",
        }
        for name, text in lists.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(EdgedError, match="playlists"):
                read(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_stream_gives_the_same_samples_and_errors_show_only_its_name(wav):
    with open_stream(io.BytesIO(wav.read_bytes()), "input", options={}) as audio:
        assert np.array_equal(np.concatenate(list(audio.blocks)), read(wav))
    with pytest.raises(EdgedError, match=r"^the feed: [^/]*$"):
        open_stream(f"{wav}.secret", "the feed", options={}).__enter__()
