import shutil
from importlib.resources import files

import pytest

from edged.errors import EdgedError
from edged.model.store import ModelStore


@pytest.fixture
def mine(tmp_path, scene_model):
    return shutil.copy(scene_model, tmp_path / "mine.onnx")


@pytest.fixture
def start(tmp_path):
    def start(model="starter", *settings, **options):
        models = ModelStore(tmp_path / "state", **options)
        models.configure(str(model), *settings)
        return models

    return start


def teach(models, tmp_path, content):
    (tmp_path / "state/taught").mkdir(parents=True, exist_ok=True)
    with models.changing() as taught:
        taught.install(content, "", ())


def running(models):
    return models.current.origin, models.current.model.name


@pytest.mark.parametrize("lost", [False, True])
def test_the_last_good_model_stands_in_at_start_up(start, mine, scene_model, lost):
    digest = start(mine).current.model.digest
    mine.unlink() if lost else mine.write_bytes(mine.read_bytes()[:-9])
    models = start(mine)
    assert (models.current.model.digest, running(models)) == (digest, ("configured", "mine"))
    assert "mine.onnx" in models.problem
    assert 'last good model, "mine", runs' in models.problem
    shutil.copy(scene_model, mine)
    models.configure(str(mine))
    assert models.problem is None


def test_a_mistake_is_an_error_and_a_failed_reload_changes_nothing(start, mine, tmp_path):
    models = start(mine, ["mfcc"])
    before = models.current
    with pytest.raises(EdgedError, match="no such model"):
        start(tmp_path / "mien.onnx")
    with pytest.raises(EdgedError, match="not trained with"):
        models.configure(str(mine), ["lpc"])
    mine.write_bytes(b"junk")
    for method in (models.check, models.configure):
        with pytest.raises(EdgedError, match="damaged"):
            method(str(mine))
    assert (models.current, models.problem) == (before, None)


def test_looking_writes_nothing_and_nor_does_a_second_start(start, mine, tmp_path):
    start(), start(mine, read_only=True)
    assert not (tmp_path / "state").exists()
    start(mine)
    kept = set((tmp_path / "state").rglob("*"))
    start(mine)
    assert set((tmp_path / "state").rglob("*")) == kept


def test_how_the_origins_rank(start, mine, tmp_path):
    models, content = start(), mine.read_bytes()
    teach(models, tmp_path, content)
    assert running(models) == ("taught", "taught-1")
    models.use_fleet(content, "shops/1")
    assert running(models) == running(start()) == ("fleet", "shops/1")
    with models.changing() as taught:
        taught.adopt(models.adoption_needed)
    assert running(models) == running(start()) == ("taught", "taught-1")
    models.use_fleet((files("edged_models") / "starter.onnx").read_bytes(), "shops/2")
    assert running(models) == ("fleet", "shops/2")
    models.use_fleet(None)
    assert running(models) == running(start()) == ("taught", "taught-1")
    models.configure(str(mine))
    assert running(models) == ("configured", "mine")


def test_a_bad_fleet_model_changes_nothing_and_a_damaged_one_gives_way(start, mine, tmp_path):
    models, content = start(), mine.read_bytes()
    models.use_fleet(content, "first"), models.use_fleet(content, "second")
    with pytest.raises(EdgedError):
        models.use_fleet(content[:-1], "third")
    assert running(models) == ("fleet", "second")
    next(tmp_path.rglob("*second.onnx")).write_bytes(b"")
    restarted = start()
    assert running(restarted) == ("fleet", "first")
    assert "fleet model is damaged" in restarted.problem


def test_a_damaged_taught_model_gives_way_and_is_a_problem(start, mine, tmp_path):
    models = start()
    for _ in range(2):
        teach(models, tmp_path, mine.read_bytes())
    (tmp_path / "state/taught/taught-2.onnx").write_bytes(b"junk")
    restarted = start()
    assert running(restarted) == ("taught", "taught-1")
    assert "taught-2.onnx is damaged" in restarted.problem
    teach(restarted, tmp_path, mine.read_bytes())
    assert (running(restarted), restarted.problem) == (("taught", "taught-3"), None)
    (tmp_path / "state/taught/model.json").write_text("{")
    assert running(start()) == ("taught", "taught-3")
