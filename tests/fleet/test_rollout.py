import shutil
import signal

import pytest
from msgspec.structs import replace

from edged.features import registry
from edged.fleet import device, keys, release
from edged.fleet.release import Parcel, Release
from tests.rigs.broker import wait_until

RELEASE = "edged/_fleet/default/release"


def on_broker(broker):
    return {t: payload for t, payload in broker.retained_bytes().items() if "/_fleet/" in t}


def comes_to_run(member, name):
    wait_until(lambda: member.runs() == name and not member.problems(), what=member.problems)


def complains(member, words):
    wait_until(lambda: words in member.problems(), what=member.problems)


def test_publish_catch_up_restart_and_roll_back(broker, fleet, make_member):
    present, other = make_member(), make_member("shed", group="outdoors")
    assert 'Published "v1"' in fleet("publish", "v1")
    comes_to_run(present, "v1")
    assert present.models.current.origin == "fleet"
    present.close()
    fleet("publish", "v2")
    returned = make_member()
    comes_to_run(returned, "v2")
    assert 'goes back to "v1"' in fleet("rollback")
    comes_to_run(returned, "v1")
    assert "own model" in fleet("rollback")
    comes_to_run(returned, "starter")
    assert "no model" in fleet("rollback", status=1)
    assert list(on_broker(broker)) == [RELEASE]
    assert (other.runs(), other.problems()) == ("starter", "")


def test_a_restart_needs_neither_the_broker_nor_a_second_download(
    broker, fleet, make_member, monkeypatch
):
    fleet("publish", "v1")
    comes_to_run(member := make_member(), "v1")
    member.close()
    broker.stop()
    monkeypatch.delattr(device, "unseal")
    monkeypatch.delattr(device, "Download")
    member = make_member()
    assert member.runs() == "v1"
    broker.start()
    assert member.flush()
    assert member.problems() == ""


def test_a_staged_release_reaches_its_share_and_can_be_widened_or_withdrawn(fleet, make_member):
    members = {name: make_member(name) for name in "abcdef"}

    def expect(share, new):
        stage = Release(prefix="edged", group="default", serial=0, share=share, models=())
        for name, member in members.items():
            comes_to_run(member, new if stage.reaches(name) else "v1")
        return {name for name in members if stage.reaches(name)}

    fleet("publish", "v1")
    expect(100, "v1")
    printed = fleet("publish", "v2", "--share", "30")
    first = expect(30, "v2")
    assert f"if they are in the group: {', '.join(sorted(first))}." in printed
    fleet("publish", "v2", "--share", "85%")
    assert set() < first < expect(85, "v2") < set(members)
    fleet("publish", "v3", "--share", "30")
    expect(30, "v3")
    fleet("rollback")
    expect(100, "v1")
    assert "already" in fleet("publish", "v1", "--share", "30", status=2)


def test_shares_are_about_the_size_asked_for():
    stage = Release(prefix="edged", group="default", serial=0, share=10, models=())
    assert 150 < sum(stage.reaches(f"device{number}") for number in range(2000)) < 250


def test_what_is_not_the_groups_newest_signed_release_changes_nothing(
    broker, fleet, make_member, tmp_path, releases
):
    sender = broker.subscribe("nothing")
    fleet("publish", "v1")
    old = on_broker(broker)[RELEASE]
    fleet("publish", "v2")
    good = on_broker(broker)[RELEASE]
    fleet("publish", "v3", "--group", "lab")
    comes_to_run(member := make_member(), "v2")
    for payload, why in [
        (good[keys.SIGNATURE_BYTES :], "no valid signature"),
        (good.replace(b'"v2"', b'"v9"'), "no valid signature"),
        (releases["v3"].read_bytes()[:50_000], "no valid signature"),
        (on_broker(broker)["edged/_fleet/lab/release"], 'another group, "lab"'),
        (old, "may be a replay"),
    ]:
        sender.publish(RELEASE, payload, retain=True)
        complains(member, why)
        assert member.runs() == "v2"
        sender.publish(RELEASE, good, retain=True)
        comes_to_run(member, "v2")

    member.close()
    sender.publish(RELEASE, old, retain=True)
    complains(member := make_member(), "may be a replay")
    keys.generate(tmp_path / "stranger")
    fleet("publish", "v3", key=tmp_path / "stranger/fleet.key")
    complains(member, "no valid signature")
    assert member.runs() == "v2"


def test_the_desk_is_not_misled_by_a_replayed_release_or_a_slow_clock(
    broker, fleet, make_member, monkeypatch
):
    fleet("publish", "v1")
    old = on_broker(broker)[RELEASE]
    fleet("publish", "v2")
    comes_to_run(member := make_member(), "v2")
    broker.subscribe("nothing").publish(RELEASE, old, retain=True)
    monkeypatch.setattr("time.time_ns", lambda: 0)
    fleet("rollback")
    comes_to_run(member, "v1")


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda part: part[:-1] + bytes([part[-1] ^ 1]), "no longer matches its signature"),
        (lambda part: part + b"more", "has not the size that was signed"),
        (lambda part: b"", "has not come"),
        (lambda part: part.ljust(1 << 20), "has not come"),
    ],
    ids=["altered", "longer", "missing", "huge"],
)
def test_a_spoiled_part_is_never_parsed(broker, fleet, make_member, monkeypatch, spoil, why):
    monkeypatch.setattr(device, "PART_PATIENCE_SECONDS", 0.2)
    sender = broker.subscribe("nothing")
    fleet("publish", "v1")
    topic, part = min(on_broker(broker).items())
    sender.publish(topic, spoil(part), retain=True)
    with monkeypatch.context() as patch:
        patch.delattr("edged.model.store.ModelStore.use_fleet")
        complains(member := make_member(), why)
    assert member.runs() == "starter"
    sender.publish(topic, part, retain=True)
    comes_to_run(member, "v1")


def test_an_oversized_model_is_refused_at_the_desk_and_on_the_device(
    broker, fleet, make_member, key_folder, tmp_path
):
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(release.MAX_MODEL_BYTES + 1)
    assert "limit of 16 MB" in fleet("publish", tmp_path / "huge.onnx", status=2)
    huge = Parcel(name="huge", digest="0", sha256="0" * 64, size=1 << 40, part_bytes=1000)
    signed = Release(prefix="edged", group="default", serial=1, models=(huge,))
    sign, sender = keys.load_private_key(key_folder / "fleet.key").sign, broker.subscribe("nothing")
    sender.publish(RELEASE, release.seal(signed, sign), retain=True)
    complains(member := make_member(), "limit of 16 MB")
    sender.publish(RELEASE, release.seal(replace(signed, serial=2, format=2), sign))
    complains(member, "has format 2")


def test_a_model_that_needs_a_missing_plugin_waits_for_it(
    broker, fleet, make_member, monkeypatch, releases, tmp_path
):
    # Under a name of its own, it is not one that this process has loaded already.
    fleet("publish", shutil.copy(releases["v2"], tmp_path / "needy.onnx"))
    broker.stop()
    member = make_member()
    with monkeypatch.context() as patch:
        patch.delitem(registry.installed(), "mfcc")
        broker.start()
        complains(member, 'needs the plugin "mfcc"')
        assert member.runs() == "starter"
    comes_to_run(member, "needy")


@pytest.mark.parametrize("limit", [1024, 128 * 1024])
def test_within_a_packet_limit_and_eight_topic_levels(make_broker, fleet, make_member, limit):
    broker = make_broker(options=f"max_packet_size {limit}").start()
    member = make_member(url=broker.url)
    for name in ("v1", "v2", "v3", "v1"):
        fleet("publish", name, url=broker.url)
    fleet("rollback", url=broker.url)
    comes_to_run(member, "v3")
    assert max(topic.count("/") + 1 for topic in on_broker(broker)) == 4


def test_a_rollback_past_the_models_that_are_kept_is_refused(broker, fleet, monkeypatch):
    monkeypatch.setattr("edged.fleet.rollout.MODELS_KEPT", 2)
    for name in ("v1", "v2", "v3"):
        fleet("publish", name)
    assert len({topic.split(".")[0] for topic in on_broker(broker)} - {RELEASE}) == 2
    fleet("rollback")
    assert "keeps no model from before" in fleet("rollback", status=1)


def test_a_broker_that_lost_the_models_changes_no_device(broker, fleet, make_member):
    fleet("publish", "v1")
    fleet("publish", "v2")
    comes_to_run(member := make_member(), "v2")
    broker.stop(signal.SIGKILL)
    broker.start()
    assert "Publish that model's file again" in fleet("rollback", status=1)
    assert member.runs() == "v2"
    fleet("publish", "v1")
    comes_to_run(member, "v1")


def test_another_computer_rolls_back_with_the_key(fleet, key_folder, tmp_path, monkeypatch):
    fleet("publish", "v1")
    fleet("publish", "v2")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
    assert "Add --key" in fleet("rollback", status=2)
    assert '"v1"' in fleet("rollback", "--key", shutil.copy(key_folder / "fleet.key", tmp_path))


def test_mistakes_at_the_desk_are_named(broker, make_broker, fleet, key_folder):
    assert "private key" in fleet("publish", "v1", key=key_folder / "fleet.pub", status=2)
    assert "fleet.pub: " in fleet("publish", key_folder / "fleet.pub", status=1)
    assert "cannot name a group" in fleet("publish", "v1", "--group", "a/#", status=2)
    assert on_broker(broker) == {}
    closed = make_broker(acl="topic read #").start()
    assert "Not authorized" in fleet("publish", "v1", url=closed.url, status=1)
