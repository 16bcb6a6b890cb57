import struct
import subprocess
import sys
from pathlib import Path

import msgspec

from edged.dsp.probe import Signal
from edged.features.registry import PluginRecord
from edged.teach.models import TaughtModels
from edged.teach.store import Choice, Store

FORMAT_1_INDEX = """{"format": 1, "last_example": 4, "last_model": 2, "trained": "",
"examples": [{"id": 4, "label": "küche",
"time": "2027-01-02T10:00:00Z", "seconds": 2, "bytes": 99}],
"choice": {"file": "taught-2.onnx", "replaces": "mine"},
"previous": {"file": null, "replaces": null}}
"""
FORMAT_1_SIGNAL = {"level_dbfs": -40.5, "bandwidth_hz": 8000.0, "layout": "mono", "relief": 3.5}
FORMAT_1_EXAMPLE = {
    "plugins": {"mfcc": {"plugin": "mfcc", "revision": 1, "params": {}}},
    "window_seconds": 10,
    "rows": [[2.0, 2.0, FORMAT_1_SIGNAL, {"mfcc": struct.pack("<2f", 1.5, -2)}]],
}


def test_format_1_opens(tmp_path):
    (tmp_path / "index.json").write_text(FORMAT_1_INDEX, "utf-8")
    (tmp_path / "example-4.msgpack").write_bytes(msgspec.msgpack.encode(FORMAT_1_EXAMPLE))
    store = Store(tmp_path)
    assert store.index.seconds() == {"küche": 2}
    assert store.index.choice == Choice("taught-2.onnx", "mine")
    features = store.features(store.index.examples[0])
    assert features.plugins == {"mfcc": PluginRecord("mfcc", 1, {})}
    [window] = features.windows()
    assert window.signal == Signal(-40.5, 8000, "mono", 3.5)
    assert window.summaries["mfcc"].tolist() == [1.5, -2]


def test_the_store_is_private_and_far_too_small_to_hold_audio(pupil):
    pupil.teach("rain", 60)
    folder = pupil.state_dir / "taught"
    assert folder.stat().st_mode & 0o077 == 0
    assert sum(path.stat().st_size for path in folder.iterdir()) < 60 * 2000


def test_a_kill_at_any_step_leaves_a_working_model_and_every_example(pupil, scene_model):
    pupil.teach("rain"), pupil.teach("birds")
    script = Path(__file__).with_name("crash.py")
    subprocess.run([sys.executable, script, pupil.state_dir / "taught", scene_model], check=True)
    seen = set()
    for folder in pupil.state_dir.glob("taught-*"):
        store = Store(folder)
        store.sweep()
        models = TaughtModels(store)
        models.open()
        examples = store.index.examples
        assert [example.label for example in examples][:2] == ["rain", "birds"]
        assert all(len(store.features(example).windows()) == 10 for example in examples)
        assert len(list(folder.iterdir())) <= len(examples) + 3
        seen.add((len(examples), models.in_use.name))
        models.undo()
    assert seen == {(2, "taught-1"), (3, "taught-1"), (3, "taught-2"), (3, "taught-3")}
