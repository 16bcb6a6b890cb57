import socket
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from edged.demo.scenes import generate, write_wav
from edged.errors import EdgedError
from edged.inputs.audio import open_audio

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
        *[(f"a.{kind}", []) for kind in ("wav", "flac", "mp3", "ogg", "aiff", "webm")],
        ("first.m4a", ["-movflags", "faststart"]),
        ("rf64.wav", ["-rf64", "always"]),
    ],
)
def test_a_file_is_read_whole_and_a_cut_one_as_far_as_it_goes(wav, tmp_path, name, flags, caplog):
    path = tmp_path / name
    convert(wav, path, *flags)
    assert read(path).shape == (pytest.approx(6 * RATE, abs=2048), 2)
    assert not caplog.text
    whole, content = read(path), path.read_bytes()
    path.write_bytes(content[: len(content) * 2 // 3 + 1])
    part = read(path)
    assert len(part) == pytest.approx(4 * RATE, abs=RATE)
    assert np.array_equal(part[: 3 * RATE], whole[: 3 * RATE])
    assert name == "a.ogg" or "its header says 6.0 s" in caplog.text  # Ogg states no length


def test_damage_in_the_middle_or_a_lost_index_is_refused(wav, tmp_path):
    convert(wav, tmp_path / "a.m4a")
    content = (tmp_path / "a.m4a").read_bytes()
    for damaged in (content[:50_000], content[:30_000] + b"\xff" * 9000 + content[39_000:]):
        (tmp_path / "a.m4a").write_bytes(damaged)
        with pytest.raises(EdgedError, match="damaged or cut off"):
            read(tmp_path / "a.m4a")


@pytest.mark.parametrize("flags", [[], ["-rf64", "always"], ["-c", "pcm_s24le"]])
@pytest.mark.parametrize("share", [0.25, 2])
def test_a_wrong_length_in_a_wav_header(wav, tmp_path, caplog, share, flags):
    path = tmp_path / "a.wav"
    convert(wav, path, *flags)
    content = bytearray(path.read_bytes())
    at = 28 if "-rf64" in flags else content.index(b"data") + 4
    size = int.from_bytes(content[at : at + 4], "little")
    content[at : at + 4] = int(size * share).to_bytes(4, "little")
    path.write_bytes(content)
    assert np.array_equal(read(path), read(wav))
    assert f"holds 6.0 s of audio, though its header says {6 * share:.1f} s" in caplog.text
    assert np.array_equal(read(path, start=4, end=5), read(wav)[4 * RATE : 5 * RATE])


@pytest.mark.parametrize("share", [0, 0.25, 2])
def test_a_wrong_length_in_a_flac_header(wav, tmp_path, caplog, share):
    path = tmp_path / "a.flac"
    convert(wav, path)
    content = bytearray(path.read_bytes())
    content[22:26] = int(6 * RATE * share).to_bytes(4, "big")
    path.write_bytes(content)
    assert np.array_equal(read(path), read(wav))
    assert bool(caplog.text) == bool(share)
    assert np.array_equal(read(path, start=4, end=5), read(wav)[4 * RATE : 5 * RATE])
    with pytest.raises(EdgedError, match="ends before the start time of 9 s"):
        read(path, start=9)


@pytest.mark.parametrize("tag", [b"guan\x00\x10\x00\x00", b"ID3\x04\x00\x00\x00\x00"])
def test_metadata_after_the_audio_is_not_audio(wav, tmp_path, caplog, tag):
    (tmp_path / "a.wav").write_bytes(wav.read_bytes() + tag + b"x" * 4096)
    assert np.array_equal(read(tmp_path / "a.wav"), read(wav))
    assert not caplog.text


@pytest.mark.parametrize(("kind", "tag"), [(">i2", 1), (">i4", 1), (">f4", 3)])
@pytest.mark.parametrize("piped", [False, True])
def test_a_big_endian_wav(wav, tmp_path, kind, tag, piped):
    pcm, width = read(wav), int(kind[-1])
    data = (pcm * (1 if tag == 3 else 256**width / 2)).astype(kind).tobytes()
    layout = struct.pack(">IHHIIHH", 16, tag, 2, RATE, RATE * 2 * width, 2 * width, 8 * width)
    body = b"WAVEfmt " + layout + b"data" + struct.pack(">I", len(data)) + data
    path = tmp_path / "a.wav"
    path.write_bytes(b"RIFX" + struct.pack(">I", len(body)) + body)
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        assert np.array_equal(read(Path(f"/dev/fd/{cat.stdout.fileno()}") if piped else path), pcm)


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


@pytest.mark.parametrize("size", [0, 8, 8 + 8 * RATE])
def test_an_aiff_whose_header_states_too_little_is_read_whole(wav, tmp_path, size):
    path = tmp_path / "a.aiff"
    convert(wav, path)
    whole, content = read(path), bytearray(path.read_bytes())
    at = content.index(b"SSND") + 4
    content[4:8], content[at : at + 4] = (at + size).to_bytes(4), size.to_bytes(4)
    path.write_bytes(content)
    assert np.array_equal(read(path), whole)
    assert path.read_bytes() == content
