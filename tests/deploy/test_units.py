"""The systemd units, judged by systemd's own tools."""

import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

PLAIN, TEMPLATE = (Path(__file__).parents[2] / f"systemd/edged{at}.service" for at in ("", "@"))
both = pytest.mark.parametrize("unit", [PLAIN, TEMPLATE], ids=lambda path: path.name)


def keys(unit):
    found = defaultdict(list)
    for line in unit.read_text().splitlines():
        if "=" in line and not line.startswith("#"):
            key, value = line.split("=", 1)
            found[key] += value.split()
    return dict(found)


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


def allowed_system_calls(unit):
    names = set(keys(unit)["SystemCallFilter"])
    while groups := {name for name in names if name.startswith("@")}:
        lines = analyze("syscall-filter", *groups).stdout.splitlines()
        names = (names | {line.strip() for line in lines}) - groups
    return names


@both
def test_systemd_accepts_the_unit_and_would_catch_a_misspelt_key(unit, tmp_path):
    result = analyze("verify", "--recursive-errors=yes", unit)
    assert (result.returncode, result.stderr) == (0, "")
    misspelt = tmp_path / unit.name
    misspelt.write_text(unit.read_text().replace("WatchdogSec", "WatchdogSecs"))
    assert analyze("verify", "--recursive-errors=yes", misspelt).returncode


@both
def test_exposure_is_at_most_two_and_a_half(unit):
    result = analyze("security", "--offline=true", "--threshold=25", unit)
    assert result.returncode == 0, result.stdout
    assert "Overall exposure level" in result.stdout


def test_the_service_is_watched_and_never_given_up():
    unit = keys(PLAIN)
    assert (unit["Type"], unit["Restart"]) == (["notify"], ["always"])
    assert unit["StartLimitIntervalSec"] == ["0"]
    assert int(unit["WatchdogSec"][0]) >= 60
    assert unit["OOMPolicy"] == ["continue"]
    assert int(unit["MemoryMax"][0].removesuffix("M")) > 90 + 300


def test_the_sandbox_leaves_sound_the_network_and_the_control_socket():
    unit = keys(PLAIN)
    assert (unit["DeviceAllow"], unit["SupplementaryGroups"]) == (["char-alsa", "rw"], ["audio"])
    assert {"AF_INET", "AF_INET6", "AF_UNIX"} <= set(unit["RestrictAddressFamilies"])
    # The last would hide /proc/cpuinfo, without which onnxruntime crashes on ARM.
    assert not unit.keys() & {"PrivateDevices", "PrivateNetwork", "IPAddressDeny", "ProcSubset"}


def test_the_template_differs_only_in_what_an_instance_owns():
    plain, template = keys(PLAIN), keys(TEMPLATE)
    own = {key for key in plain | template if plain.get(key) != template.get(key)}
    assert {"ExecStart", "StateDirectory", "LoadCredential"} <= own
    assert all("%i" in " ".join(template[key]) for key in own)
