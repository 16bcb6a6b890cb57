"""Backbones for tests: one with random weights, and the trained one where `../shared` has it.

Tests marked `shared` need that folder. Without it they are deselected, and pytest counts them.
"""

import io
import pickle
import sys
import types
import zipfile
from collections import OrderedDict
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from edged.model.backbone import installed, layout
from edged.model.backbone.install import install

SHARED = Path(__file__).resolve().parents[3] / "shared"


def pytest_configure(config):
    config.addinivalue_line("markers", "shared: needs the weights and recordings in ../shared")


def pytest_report_header():
    return None if SHARED.is_dir() else f"{SHARED} is absent: tests marked `shared` are deselected"


def pytest_collection_modifyitems(config, items):
    if not SHARED.is_dir():
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("shared")])
        items[:] = [item for item in items if not item.get_closest_marker("shared")]


def random_weights(seed=0):
    """A state dict of mn04_as. Its outputs follow the sound, and mean nothing."""
    rng, weights = np.random.default_rng(seed), {}

    def convolution(key, outputs, inputs, kernel):
        scale = (inputs * kernel**2) ** -0.5
        weights[f"{key}.0.weight"] = rng.normal(0, 1.2 * scale, (outputs, inputs, kernel, kernel))
        for part in ("weight", "running_var"):
            weights[f"{key}.1.{part}"] = rng.uniform(0.8, 1.2, outputs)
        for part in ("bias", "running_mean"):
            weights[f"{key}.1.{part}"] = rng.normal(0, 0.1, outputs)

    def dense(key, outputs, inputs, bias=0):
        weights[f"{key}.weight"] = rng.normal(0, inputs**-0.5, (outputs, inputs))
        weights[f"{key}.bias"] = rng.normal(bias, 0.1, outputs)

    channels = layout.STEM_CHANNELS
    convolution("features.0", channels, 1, 3)
    for number, block in enumerate(layout.BLOCKS, start=1):
        keys = (f"features.{number}.block.{index}" for index in range(4))
        if block.expanded != channels:
            convolution(next(keys), block.expanded, channels, 1)
        convolution(next(keys), block.expanded, 1, block.kernel)
        if block.gate:
            key = f"{next(keys)}.conc_se_layers.0"
            dense(f"{key}.fc1", block.gate, block.expanded)
            dense(f"{key}.fc2", block.expanded, block.gate, bias=2)
        convolution(next(keys), block.channels, block.expanded, 1)
        channels = block.channels
    convolution("features.16", layout.EMBEDDING, channels, 1)
    dense("classifier.2", layout.HIDDEN, layout.EMBEDDING)
    dense("classifier.5", layout.CLASSES, layout.HIDDEN, bias=-12)  # so that it hears no sound
    return {name: values.astype("<f4") for name, values in weights.items()}


def checkpoint_bytes(state):
    """`state` as PyTorch 1.x saves it from a GPU."""
    torch, utils = types.ModuleType("torch"), types.ModuleType("torch._utils")
    torch.FloatStorage = type("FloatStorage", (), {"__module__": "torch"})
    utils._rebuild_tensor_v2 = type("_rebuild_tensor_v2", (), {"__module__": "torch._utils"})
    storages = []

    class Saver(pickle.Pickler):
        def reducer_override(self, value):
            if not isinstance(value, np.ndarray):
                return NotImplemented
            strides = tuple(stride // 4 for stride in value.strides)
            storage = memoryview(value.tobytes("A"))
            return utils._rebuild_tensor_v2, (
                storage,
                0,
                value.shape,
                strides,
                False,
                OrderedDict(),
            )

        def persistent_id(self, value):
            if not isinstance(value, memoryview):
                return None
            storages.append(value)
            return "storage", torch.FloatStorage, str(len(storages) - 1), "cuda:0", len(value) // 4

    pickled, content, state = io.BytesIO(), io.BytesIO(), OrderedDict(state)
    state._metadata = OrderedDict({"": {"version": 1}})
    with mock.patch.dict(sys.modules, {"torch": torch, "torch._utils": utils}):
        Saver(pickled, protocol=2).dump(state)
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("archive/data.pkl", pickled.getvalue())
        for key, storage in enumerate(storages):
            archive.writestr(f"archive/data/{key}", bytes(storage))
        archive.writestr("archive/version", "3\n")
    return content.getvalue()


def _converted(folder, checkpoint):
    install(folder / installed.FILE_NAME, checkpoint)
    return folder / installed.FILE_NAME


def _link(converted):
    path = installed.user_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(converted)
    return path


@pytest.fixture(scope="session")
def random_checkpoint(tmp_path_factory):
    """The path of a file for `edged backbone install --from`."""
    path = tmp_path_factory.mktemp("checkpoint") / "random.pt"
    path.write_bytes(checkpoint_bytes(random_weights()))
    return path


@pytest.fixture(scope="session")
def random_backbone_file(random_checkpoint):
    return _converted(random_checkpoint.parent, random_checkpoint)


@pytest.fixture(scope="session")
def trained_backbone_file(tmp_path_factory):
    return _converted(tmp_path_factory.mktemp("trained"), SHARED / "backbone/mn04_as.test.pt")


@pytest.fixture
def backbone(private_folders, random_backbone_file):
    """Installs random weights for this test and its children, and gives their path."""
    return _link(random_backbone_file)


@pytest.fixture
def trained_backbone(private_folders, trained_backbone_file):
    """The same with the trained weights. The test must be marked `shared`."""
    return _link(trained_backbone_file)
