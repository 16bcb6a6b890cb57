import argparse
import os
import re
import socket
from pathlib import Path

import pytest

from edged.base import folders
from edged.cli import main
from edged.cli.run import add_arguments
from edged.daemon.config import KEYS, find_state_dir, load_config, load_run_config
from edged.errors import UsageError

EXAMPLE = """\
name = "hall"
features = ["mspc", "mfcc"]

[input]
source = "mic:USB Audio"

[mqtt]
url = "mqtts://broker.local:8883"
username = "hall"
password_file = "password"
"""


def flags(*words):
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    return parser.parse_args([*map(str, words)])


@pytest.fixture
def load(tmp_path):
    def load(content, *words, using=load_config):
        path = tmp_path / "edged.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return using(flags("--config", path, *words))

    return load


@pytest.fixture
def service(tmp_path, monkeypatch):
    """An installed service, as seen under sudo."""
    monkeypatch.setattr(folders, "SERVICE_CONFIG", tmp_path / "etc")
    monkeypatch.setattr(folders, "SERVICE_STATE", tmp_path / "lib")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.delenv("XDG_CONFIG_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/edged.toml").write_text('name = "hall"')
    return tmp_path


def test_every_key_is_optional():
    config = load_config(flags())
    assert (config.file, config.model, config.features) == (None, "starter", None)
    assert (config.input.kind, config.mqtt.url) == ("mic", None)
    assert config.state_dir == Path(os.environ["XDG_STATE_HOME"], "edged")


def test_flags_beat_variables_which_beat_the_file(load, monkeypatch):
    monkeypatch.setenv("EDGED_NAME", "porch")
    monkeypatch.setenv("EDGED_MQTT__URL", "mqtt://variable")
    config = load(EXAMPLE, "--broker", "mqtt://flag")
    assert (config.name, config.mqtt.url, config.mqtt.username) == ("porch", "mqtt://flag", "hall")
    assert load(EXAMPLE, "--broker", "").mqtt.url is None


def test_variables_take_their_key_s_type(load, monkeypatch):
    for name, text in {
        "FEATURES": "mfcc, texture",
        "MIN_CONFIDENCE": "0.5",
        "MQTT__HOME_ASSISTANT": "false",
        "MQTT__PASSWORD": "1234",
        "INPUT__CHANNELS": "3,4",
        "INPUT__COMMAND": '["arecord", "-D", "hw:1,0"]',
        "VENV": "another program's",
    }.items():
        monkeypatch.setenv(f"EDGED_{name}", text)
    config = load("")
    assert (config.features, config.min_confidence) == (("mfcc", "texture"), 0.5)
    assert (config.mqtt.home_assistant, config.mqtt.password) == (False, "1234")
    assert (config.input.channels, config.input.command) == ((3, 4), ("arecord", "-D", "hw:1,0"))


def test_a_file_from_windows_reads_the_same(load):
    assert load(EXAMPLE.replace("\n", "\r\n").encode("utf-8-sig")) == load(EXAMPLE)


def test_names_may_be_in_any_script(load):
    assert load('name = "Ku\u0308che"').name == "K\u00fcche"
    assert load('name = "रसोई 2"').name == "रसोई 2"


def test_paths_are_relative_to_where_they_are_written(load, tmp_path):
    text = 'model = "m.onnx"\nstate_dir = "s"\ninput.source = "a.wav"\nmqtt.password_file = "p"'
    config = load(text)
    found = config.model, config.state_dir, config.input.source, config.mqtt.password_file
    assert [Path(path).relative_to(tmp_path).name for path in found] == [
        "m.onnx",
        "s",
        "a.wav",
        "p",
    ]
    assert load(text, "--model", "m.onnx").model == str(Path.cwd() / "m.onnx")
    assert load('model = "starter"').model == "starter"


def test_all_errors_come_at_once_with_hints(load, monkeypatch):
    monkeypatch.setenv("EDGED_MQTT_URL", "mqtt://host")
    text = 'nmae = "x"\nnumerics = "f16"\nurl = "x"\n[mqqt]\n[mqtt]\nprefx = "a"\nprefix = "#"'
    with pytest.raises(UsageError) as raised:
        load(text + "\n[web]\nport = 99999")
    for part in [
        "8 settings are wrong",
        'edged.toml: nmae: no such key. Did you mean "name"?',
        'numerics: Invalid enum value \'f16\'. Use "fixed" or "float32".',
        "url: this key belongs under [mqtt].",
        'mqqt: no such key. Did you mean "mqtt"?',
        'mqtt.prefx: no such key. Did you mean "prefix"?',
        "'#' cannot start a topic",
        "web.port: Expected `int` <= 65535",
        'EDGED_MQTT_URL: no such setting. Did you mean "EDGED_MQTT__URL"?',
    ]:
        assert part in str(raised.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (EXAMPLE.encode("utf-16"), "Save it as UTF-8"),
        ("name = hall", r"not valid TOML: .*line 1"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("a" + ".a" * 20_000 + " = 1", "line 1 has a key of more than 32 dotted parts"),
        ("\nx = {" + '"a" . ' * 20_000 + "a = 1}", "line 2 has a key of more than"),
        ("[" + "a." * 20_000 + "a]", "more than 32 dotted parts"),
        ("min_confidence = " + "9" * 5000, "thousands of digits"),
        ("min_confidence = 0x" + "f" * 5000, "out of range|<= 1"),
        (f"web.host = '{'x' * 500_000}'", "32,000 characters at most"),
        ("web.port = 70000", r"<= 65535\.$"),
        ("inputs = 1", "each input is a table"),
        ('[inputs."a/b"]\nsource = "mic"', "part of a topic"),
        ('[inputs.a]\nmodle = "x"', 'Did you mean "model"'),
        ('input.source = "mic"\n[inputs.a]', "cannot stand beside"),
        ("#" * 2_000_000, "1 MB at most"),
        ('mqtt = "mqtt://host"', "this is a table"),
        ('[mqtt]\nname = "x"', "belongs above the first table"),
        ('features = "mfcc"', r'Write a list as \["a", "b"\]'),
        ("min_confidence = 80", "<= 1"),
        ('state_dir = "a\\u0000"', "NUL"),
        *((f'name = "{name}"', "part of a topic") for name in ["a/b", "#", "+", "..", "x" * 65]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_is_named_with_the_cause(load, content, message):
    with pytest.raises(UsageError, match=f"edged.toml: .*{message}"):
        load(content)


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(UsageError, match=r"absent\.toml: cannot read the config file"):
        load_config(flags("--config", tmp_path / "absent.toml"))


@pytest.mark.parametrize("text", ['url = "mqtt://me:s3cret@:x"', "password = s3cret"])
def test_errors_keep_secrets(load, text):
    with pytest.raises(UsageError) as raised:
        load(f"[mqtt]\n{text}")
    assert "s3cret" not in str(raised.value)


def test_systemd_s_folders_and_credentials(tmp_path, monkeypatch):
    for kind in ("CONFIGURATION", "STATE", "CREDENTIALS"):
        (tmp_path / kind).mkdir()
        monkeypatch.setenv(f"{kind}_DIRECTORY", str(tmp_path / kind))
    config_file, password = tmp_path / "CONFIGURATION/edged.toml", tmp_path / "CREDENTIALS/password"
    config_file.write_text('name = "hall"')
    password.touch()
    config = load_config(flags())
    assert (config.name, config.state_dir) == ("hall", tmp_path / "STATE")
    assert config.mqtt.password_file is None
    password.write_text("secret")
    assert load_config(flags()).mqtt.password_file == str(password)
    config_file.write_text('mqtt.password_file = "out of reach/password"')
    assert load_config(flags()).mqtt.password_file == str(password)


def test_root_finds_the_service_and_its_instances(service):
    assert load_config(flags()).name == "hall"
    assert find_state_dir(flags()) == service / "lib"
    (service / "etc/porch.toml").write_text("broken")
    assert find_state_dir(flags("--config", service / "etc/porch.toml")) == service / "lib-porch"


def test_a_run_on_a_file_keeps_off_the_live_device(load):
    live, run = load_run_config(flags()), load_run_config(flags("--input", "a.wav"))
    assert run.name == f"{live.name}-file"
    assert run.state_dir != live.state_dir
    assert run.web.port == 0
    given = load('name = "hall"\nstate_dir = "s"', "--input", "a.wav", using=load_run_config)
    assert (given.name, given.state_dir.name) == ("hall", "s")


def test_a_run_on_a_file_does_not_take_the_service_s_name(service):
    assert load_run_config(flags("--input", "a.wav")).name == "hall-file"
    assert load_run_config(flags("--input", "a.wav", "--name", "hall")).name == "hall"


@pytest.mark.parametrize(
    "hardware", ["sys/firmware/devicetree/base/serial-number", "sys/class/net/eth0/address"]
)
def test_default_names_are_stable_and_differ_between_clones(tmp_path, monkeypatch, hardware):
    monkeypatch.setattr(socket, "gethostname", lambda: "My Pi.local")
    for board in "ab":
        for path, text in {
            "etc/machine-id": "cloned",
            "sys/class/net/eth0/device": "",
            "sys/class/net/eth0/addr_assign_type": "0\n",
            hardware: board,
        }.items():
            (tmp_path / board / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / board / path).write_text(text)
    name = folders.default_name(Path("/state"), tmp_path / "a")
    assert re.fullmatch("my-pi-[0-9a-f]{8}", name)
    assert name == folders.default_name(Path("/state"), tmp_path / "a")
    assert name != folders.default_name(Path("/state"), tmp_path / "b")
    assert name != folders.default_name(Path("/instance"), tmp_path / "a")


def test_a_flood_of_unknown_keys_gets_a_short_message(load):
    with pytest.raises(UsageError, match="more than 20 settings are wrong") as raised:
        load("".join(f"key{number} = 1\n" for number in range(80_000)))
    assert len(str(raised.value)) < 10_000


def test_a_long_key_is_not_quoted_in_full(load):
    with pytest.raises(UsageError) as raised:
        load("k" * 500_000 + " = 1")
    assert len(str(raised.value)) < 1000


SEVERAL = """
name = "hall"
features = ["mfcc"]
mqtt.client_id = "pi"

[inputs.hall]

[inputs.Porch]
source = "mic:USB"
channels = [2]
model = "porch.onnx"
features = ["mspc"]
"""


def test_each_named_input_looks_like_a_daemon_of_that_name(load, tmp_path):
    config = load(SEVERAL)
    hall, porch = config.stations()
    assert (hall.name, hall.input.name, hall.features) == ("hall", "mic", ("mfcc",))
    assert (hall.state_dir, hall.mqtt.client_id) == (config.state_dir, "pi")
    assert (porch.name, porch.input.channels, porch.features) == ("Porch", (2,), ("mspc",))
    assert porch.model == str(tmp_path / "porch.onnx")
    assert porch.state_dir == config.state_dir / "inputs/Porch"
    assert porch.mqtt.client_id not in (None, "pi")


def test_flags_and_variables_beat_named_inputs(load, monkeypatch):
    monkeypatch.setenv("EDGED_INPUTS__PORCH__SOURCE", "mic:Other")
    [porch] = load(SEVERAL, "--input", "Porch", "--features", "texture").stations()
    assert (porch.name, porch.input.source, porch.features) == ("Porch", "mic:Other", ("texture",))
    [lone] = load(SEVERAL, "--input", "a.wav").stations()
    assert (lone.name, lone.input.source) == ("hall", "a.wav")


def test_two_inputs_cannot_share_standard_input(load):
    with pytest.raises(UsageError, match="only one of a and b can read standard input"):
        load('inputs.a.source = "-"\ninputs.b.source = "-"')


def test_a_flag_that_is_given_twice_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["check", "--features", "mspc", "--features", "mfcc"])
    assert "--features is given twice" in capsys.readouterr().err


def test_the_docs_list_just_the_keys_and_their_example_loads(load):
    text = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    keys = text.partition("## Keys")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `([\w.]+)` \|", keys, re.MULTILINE)) == set(KEYS)
    assert load(re.search(r"```toml\n(.*?)```", text, re.DOTALL)[1]).name == "hall"


def test_a_config_that_plays_a_file_leads_to_the_state_of_that_run(load):
    content = 'name = "walk"\ninput.source = "walk.wav"'
    assert load(content, using=find_state_dir) == load(content, using=load_run_config).state_dir
