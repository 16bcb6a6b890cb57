"""Acoustic scene labels from a microphone to MQTT. `docs/python-api.md` describes the functions."""

import importlib
import os

__version__ = "0.2.0"

# onnxruntime reports home unless this is set before its first import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Each name is imported when it is first used, so that `import edged` is instant.
# Type checkers read them from __init__.pyi.
_NAMES = {
    "edged.archive.api": ("classify", "classify_all", "extract", "levels", "sounds", "timeline"),
    "edged.archive.records": ("Classification", "Level", "Scene", "Sound", "WindowScores"),
    "edged.errors": ("EdgedError",),
    "edged.train.api": ("fit",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'edged' has no attribute {name!r}")
    if name == "fit":
        errors = importlib.import_module("edged.errors")
        errors.require_extra("train", "edged.fit", "sklearn", "skl2onnx")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
