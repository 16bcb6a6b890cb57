import pytest

from edged.cli import main
from edged.features.recipes import load_recipe
from edged.fleet import device, keys
from edged.fleet.device import Follower
from edged.fleet.settings import FleetSettings
from edged.model.file import Model
from edged.model.store import ModelStore
from edged.train.fit import fit


@pytest.fixture(scope="session")
def releases(tmp_path_factory, scene_clips):
    """The paths of different models, by their names "v1", "v2" and so on."""
    folder, paths = tmp_path_factory.mktemp("releases"), {}
    labels = sorted({clip.label for clip in scene_clips})
    for number in range(1, 4):
        clips = [clip for clip in scene_clips if clip.label in (labels[0], labels[number])]
        paths[f"v{number}"] = path = folder / f"v{number}.onnx"
        path.write_bytes(fit(clips, load_recipe()))
    assert len({Model.load(path).digest for path in paths.values()}) == len(paths)
    return paths


@pytest.fixture
def key_folder(tmp_path):
    keys.generate(tmp_path / "keys")
    return tmp_path / "keys"


@pytest.fixture
def fleet(broker, key_folder, releases, capsys):
    """Runs `edged fleet`, and gives what it printed. A model's name stands for its file and key."""

    def run(action, *words, status=0, key=key_folder / "fleet.key", url=None):
        if action == "publish":
            words = (releases.get(words[0], words[0]), *words[1:], "--key", key)
        capsys.readouterr()
        code = main(["fleet", action, *map(str, words), "--broker", url or broker.url])
        printed = capsys.readouterr()
        assert status in (None, code), printed
        return printed.out + printed.err

    return run


@pytest.fixture
def make_member(broker, make_device, key_folder, tmp_path, monkeypatch):
    """A `Device` that follows the fleet. `.runs()` is the name of its model."""
    monkeypatch.setattr(device, "FIRST_RETRY_SECONDS", 0.1)

    def make(name="hall", group="default", url=None):
        models = ModelStore(tmp_path / name)
        models.configure("starter")
        settings = FleetSettings(public_key_file=str(key_folder / "fleet.pub"), group=group)
        follower = Follower(settings, "edged", name, tmp_path / name, models)
        member = make_device(url or broker.url, name=name, follower=follower)
        member.models, member.runs = models, lambda: models.current.model.name
        return member

    return make
