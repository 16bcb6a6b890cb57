import pytest

from edged.fleet import collect


def examples(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("example-*.msgpack")}


@pytest.mark.parametrize("options", ["", "max_packet_size 1024"])
def test_a_devices_examples_arrive_whole(make_broker, fleet, make_device, pupil, tmp_path, options):
    broker, out = make_broker(options=options).start(), tmp_path / "collected"
    pupil.teach("rain", 8)
    pupil.teach("machine", 8)
    device = make_device(broker.url, lambda name, kw: pupil(name, **kw), remote_control=True)
    assert device.flush()
    assert "hall: examples: 2, newly copied: 2" in fleet("collect", "--out", out, url=broker.url)
    both = examples(pupil.state_dir / "taught")
    assert examples(out / "hall") == both
    pupil("forget", label="rain")
    assert "newly copied: 0, gone from it" in fleet("collect", "--out", out, url=broker.url)
    assert len(examples(out / "hall")) == 1
    assert next((out / ".replaced/hall").iterdir()).read_bytes() in both.values()


def test_a_device_without_remote_control_hands_over_nothing(
    broker, fleet, make_device, tmp_path, monkeypatch
):
    monkeypatch.setattr(collect, "ANSWER_SECONDS", 0.3)
    asked = []
    assert make_device(broker.url, lambda *call: asked.append(call)).flush()
    assert "remote_control = true" in fleet("collect", "--out", tmp_path / "out", status=1)
    assert asked == []


def test_a_device_cannot_choose_where_its_files_go(broker, fleet, make_device, tmp_path):
    listing = {"files": [{"name": "../example-1.msgpack", "bytes": 0, "sha256": ""}]}
    assert make_device(broker.url, lambda *_: listing, remote_control=True).flush()
    assert "not examples" in fleet("collect", "--out", tmp_path / "out", status=1)
    assert examples(tmp_path) == {}
