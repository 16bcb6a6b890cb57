"""The stamps are in the forms that the GUANO specification and recorders' firmware give."""

import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.archive.summary import site_name
from edged.archive.times import clock_time, parse_zone, start_time
from edged.demo.scenes import write_wav
from edged.errors import UsageError
from tests.rigs.archive import add_chunk


def began(path, zone=None):
    moment = start_time(Path(path), zone and parse_zone(zone))
    return moment and moment.isoformat()


@pytest.fixture
def take(tmp_path):
    write_wav(tmp_path / "20200101_000000.WAV", np.zeros((101, 1)))
    return tmp_path / "20200101_000000.WAV"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("20240601_140505.WAV", "2024-06-01T14:05:05"),
        ("24F3190361DA5D5C_20240601_140505T.WAV", "2024-06-01T14:05:05"),
        ("S4A01234_20240601_140505.wav", "2024-06-01T14:05:05"),
        ("POND-1_0+1_20161023$195550.wav", "2016-10-23T19:55:50"),
        ("20240601T140505Z.flac", "2024-06-01T14:05:05+00:00"),
        ("5E90A4D4.WAV", "2020-04-10T16:54:44+00:00"),
        ("60000001.wav", None),
        ("5e90a4d4.wav", None),
        ("20241301_140505.wav", None),
        ("120240601_1405051.wav", None),
        ("20240601_140505/take.wav", None),
    ],
)
def test_names(name, expected):
    assert began(name) == expected


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        ("  2012-03-29T03:58:01+04:00", "2012-03-29T03:58:01+04:00"),
        ("2015-12-31T23:59:59.123Z", "2015-12-31T23:59:59.123000+00:00"),
        ("2015-12-31T23:59:59", "2015-12-31T23:59:59"),
        ("2020-10-17 13:05:00+1:00", "2020-10-17T13:05:00+01:00"),
        ("2020-10-17 13:05:00-3:30\0", "2020-10-17T13:05:00-03:30"),
        ("soon", "2020-01-01T00:00:00"),
    ],
)
def test_guano_outranks_the_name(take, stamp, expected):
    add_chunk(take, b"junk", b"odd")
    fields = f"GUANO|Version:1.0\nWA|Timestamp:1999-01-01T00:00:00\nTimestamp:{stamp}\n"
    add_chunk(take, b"guan", fields.encode())
    assert began(take) == expected


@pytest.mark.parametrize(
    ("zone", "offset"), [("UTC", "+00:00"), ("UTC-4", "-04:00"), ("UTC+5:30", "+05:30")]
)
def test_an_audiomoths_comment_tells_the_zone(take, zone, offset):
    comment = f"Recorded at 04:20:00 09/10/2023 ({zone}) by AudioMoth 24F3".encode().ljust(
        80, b"\0"
    )
    add_chunk(take, b"LIST", b"INFOICMT" + struct.pack("<I", len(comment)) + comment)
    assert began(take) == f"2023-10-09T04:20:00{offset}"


def test_a_zone_is_given_to_bare_times_and_converts_the_others():
    assert began("20240601_140505.wav", "Europe/Helsinki") == "2024-06-01T14:05:05+03:00"
    assert began("5E90A4D4.WAV", "UTC-3") == "2020-04-10T13:54:44-03:00"


def test_the_clocks_may_change_during_a_recording():
    started = start_time(Path("20240331_025900.wav"), parse_zone("Europe/Helsinki"))
    assert clock_time(started, 90.5) == "2024-03-31T04:00:30.500+03:00"


@pytest.mark.parametrize(("text", "offset"), [("utc", "+00:00"), ("GMT-3", "-03:00")])
def test_other_spellings_of_a_zone(text, offset):
    assert began("20240601_120000.wav", text) == f"2024-06-01T12:00:00{offset}"


@pytest.mark.parametrize("text", ["Helsinki", "", "UTC+99", "../etc/passwd", "Europe"])
def test_what_is_no_zone(text):
    with pytest.raises(UsageError, match="not a time zone"):
        parse_zone(text)


@given(kind=st.sampled_from([b"guan", b"LIST", b"ds64", b"data"]), rest=st.binary(max_size=60))
def test_damaged_metadata_leaves_the_name(tmp_path_factory, kind, rest):
    path = tmp_path_factory.getbasetemp() / "20200101_000000.wav"
    path.write_bytes(b"RIFF\0\0\0\0WAVE" + kind + b"\xff\xff\xff\xff" + rest)
    assert began(path) == "2020-01-01T00:00:00"


@pytest.mark.parametrize(
    ("file", "site"),
    [
        ("/cards/pond/Data/20240601/20240601_140505.wav", "pond"),
        ("/cards/north/pond/take.wav", "north / pond"),
        ("/cards/pond/POND_20240601_140505.wav", "pond"),
        ("/cards/OAK-1__0__20240601_140505.wav", "OAK-1"),
        ("/cards/take.wav", "cards"),
    ],
)
def test_sites(file, site):
    assert site_name(file, Path("/cards")) == site
