"""deploy/install, staged under DESTDIR, with the system's administrative commands only recorded."""

import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

INSTALL = Path(__file__).parents[2] / "deploy/install"
PASSWORD = "s3cret $(reboot) \"'\\ é"
MIC = 'Mic "7" $HOME `id` \\n = [a]; it\'s é'


class Machine:
    def __init__(self, root):
        self.root, self.etc, self.log = root, root / "etc/edged", root / "commands"
        self.log.touch()
        for name in ("apt-get", "chgrp", "useradd", "userdel"):
            self.fake(name)
        self.fake("id", "echo 0")
        self.fake("getent", f"grep -q ^useradd {shlex.quote(str(self.log))}")
        self.fake("systemctl", '[ "$2" != enable ] || /bin/systemctl --root "$DESTDIR" "$@"')
        python = shlex.quote(sys.executable)
        self.fake("../opt/edged/bin/python", f'[ "$3" = pip ] || exec {python} "$@"')
        self.fake("../opt/edged/bin/edged", '[ $# -gt 1 ] && [ ! -e "$DESTDIR/offline" ]')
        (root / "run/systemd/system").mkdir(parents=True)

    def fake(self, name, body=""):
        path = (self.root / "fakes" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        log = shlex.quote(str(self.log))
        path.write_text(f"#!/bin/sh\nprintf '%s\\n' \"{path.name} $*\" >>{log}\n{body}\n")
        path.chmod(0o755)

    def install(self, *options, status=0, stdin=""):
        env = os.environ | {"DESTDIR": self.root, "PATH": f"{self.root}/fakes:{os.environ['PATH']}"}
        result = subprocess.run(
            [INSTALL, *options], input=stdin, env=env, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        return result.stderr

    def config(self, name="edged"):
        return tomllib.loads((self.etc / f"{name}.toml").read_text())

    def enabled(self):
        return sorted(path.name for path in self.root.glob("etc/systemd/system/*.wants/*"))


@pytest.fixture
def machine(tmp_path):
    (tmp_path / "a root").mkdir()
    return Machine(tmp_path / "a root")


def test_one_command_configures_and_starts_the_service(machine):
    options = ["--broker", "mqtts://b.local", "--username=hall", "--mic", MIC]
    output = machine.install(*options, "--password-file", "-", stdin=f"{PASSWORD}\n")
    password = machine.etc / "password"
    assert machine.config() == {
        "input": {"source": f"mic:{MIC}"},
        "mqtt": {"url": "mqtts://b.local", "username": "hall", "password_file": str(password)},
    }
    assert (password.read_text(), password.stat().st_mode & 0o777) == (PASSWORD, 0o600)
    commands = machine.log.read_text()
    assert "[mic,train]" in commands
    assert commands.endswith("systemctl restart edged.service\n")
    assert "s3cret" not in commands + output


def test_the_backbone_is_installed_unless_it_was_declined(machine, tmp_path):
    def downloads():
        return machine.log.read_text().count("edged backbone install --system")

    machine.install("--no-backbone")
    machine.install()
    assert downloads() == 0
    (tmp_path / "mn04.pt").touch()
    machine.install("--backbone-from", tmp_path / "mn04.pt")
    assert f"backbone install --from {tmp_path}/mn04.pt --system" in machine.log.read_text()
    assert downloads() == 0
    machine.install()
    assert downloads() == 1


def test_a_failed_download_leaves_a_running_service(machine):
    (machine.root / "offline").touch()
    assert "Going on without the backbone" in machine.install()
    assert machine.log.read_text().endswith("systemctl restart edged.service\n")


def test_a_rerun_changes_only_the_keys_that_it_is_given(machine):
    machine.install("--password-file", "-", stdin=PASSWORD)
    config = machine.etc / "edged.toml"
    mine = 'features = ["mfcc"] # cheap\n\n[mqtt]\n# the attic\nurl = "mqtt://old"\n'
    config.write_text(mine)
    machine.install()
    assert config.read_text() == mine
    machine.install("--broker", "mqtt://new")
    assert config.read_text() == mine.replace("old", "new")
    assert (machine.etc / "password").read_text() == PASSWORD
    assert machine.log.read_text().count("useradd") == 1


def test_a_bad_setting_leaves_the_config_and_the_service_alone(machine):
    machine.install("--name", "hall")
    assert "a/b" in machine.install("--name", "a/b", status=2)
    assert machine.config() == {"name": "hall"}
    assert machine.log.read_text().count("restart") == 1


def test_an_upgrade_restarts_instances_and_adds_no_plain_service(machine):
    machine.install("--instance", "yard", "--password-file", "-", stdin=PASSWORD)
    machine.install()
    assert machine.enabled() == ["edged@yard.service"]
    assert machine.config("yard")["mqtt"]["password_file"] == str(machine.etc / "yard.password")
    assert machine.log.read_text().count("restart edged@yard.service\n") == 2


def test_uninstall_keeps_config_and_data_and_purge_deletes_only_ours(machine):
    machine.install("--instance", "yard")
    folders = [machine.root / "var/lib" / name for name in ("edged", "edged-yard", "edged-other")]
    for folder in folders:
        folder.mkdir(parents=True)
    machine.install("--uninstall")
    assert not [*machine.root.glob("opt/*"), *machine.root.glob("usr/local/bin/*")]
    assert not list(machine.root.glob("etc/systemd/**/edged*"))
    assert all(path.exists() for path in (*folders, machine.etc / "yard.toml"))
    machine.install("--purge")
    assert [path.exists() for path in (*folders, machine.etc)] == [False, False, True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--brokr=x"], "unknown option --brokr"),
        (["--broker"], "--broker needs a value"),
        (["--mic", "--purge"], "--mic needs a value"),
        (["--broker", "mqtt://me:s3cret@host"], "--password-file"),
        (["--password=s3cret"], "unknown option --password."),
        (["--password-file", "/dev/null"], "is empty"),
        (["--instance", "../x"], "letters, digits"),
        (["--instance", "yard", "--purge"], "every instance"),
    ],
)
def test_bad_options_are_refused_before_anything_is_done(machine, options, message):
    output = machine.install(*options, status=2)
    assert message in output
    assert "s3cret" not in output
    assert not machine.log.read_text()


@pytest.mark.parametrize(
    ("command", "answer", "message"), [("getconf", 32, "is 32-bit"), ("id", 1000, "needs root")]
)
def test_an_unfit_system_is_refused(machine, command, answer, message):
    machine.fake(command, f"echo {answer}")
    assert message in machine.install(status=1)
    assert not (machine.root / "etc").exists()
