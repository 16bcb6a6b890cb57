"""Load a model file, prove that it works here, and score windows with it."""

import hashlib
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec
import numpy as np
import onnxruntime

from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.errors import EdgedError, UsageError, did_you_mean
from edged.features import registry
from edged.features.availability import unavailable
from edged.features.pipeline import Pipeline, Window
from edged.model.info import (
    BLANK_CHECKSUM,
    CHECKSUM_KEY,
    FORMAT,
    FORMAT_KEY,
    INFO_KEY,
    TRAINER,
    ModelInfo,
)
from edged.plugin import Plugin

BUNDLED = ("starter",)
MAX_BYTES = 512 << 20
TOLERANCE = 2e-3
"""How far a probability may lie from the one that training saw."""

_shared: "WeakValueDictionary[tuple[str, str], Model]" = WeakValueDictionary()
_sharing = threading.Lock()


@dataclass(frozen=True, slots=True)
class Scores:
    """A probability per label, and how unfamiliar the sound is: over 1 means that nothing fits.

    `bandwidth_hz` is what the head that gave them was trained for.
    """

    probabilities: Array
    novelty: float
    bandwidth_hz: float = 0.0


class Graph:
    """An ONNX graph on one thread, from bytes, with no access to other files."""

    def __init__(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        # Weights kept outside the file are looked for under this path, where nothing can be.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", "/dev/null"
        )
        self._session = onnxruntime.InferenceSession(
            content, options, ["CPUExecutionProvider"], enable_fallback=False
        )
        self._inputs = [node.name for node in self._session.get_inputs()]
        outputs = {node.name for node in self._session.get_outputs()}
        self._outputs = ["probabilities", *outputs & {"novelty"}]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, inputs: Mapping[str, Array]) -> Scores:
        feed = {name: inputs[name] for name in self._inputs}
        probabilities, *novelty = self._session.run(self._outputs, feed)
        return Scores(probabilities[0], novelty[0].item() if novelty else 0.0)


class Model:
    """A model that has passed its self-test. `name` is for people, `digest` tells files apart.

    It never changes, and several threads may score with it at once.
    """

    def __init__(self, content: bytes, name: str) -> None:
        self.name, self.digest = name, _verified_checksum(content)[:12]
        try:
            self._graph = Graph(content)
        except Exception as error:  # onnxruntime's errors share no other base
            raise EdgedError("it is damaged, or not an ONNX file. Copy it again.") from error
        self.info = _read_info(self._graph.metadata)
        self.plugins = {key: registry.restore(stored) for key, stored in self.info.plugins.items()}
        for key, plugin in self.plugins.items():
            columns = plugin.frame_columns() if self.info.per_frame else plugin.columns()
            if len(columns) != self.info.widths.get(key):
                raise EdgedError(
                    f'the plugin "{key}" has other columns than it had in training, though its '
                    "revision is the same. Train again with `edged-train fit`."
                )
        if not self._passes_self_test():
            raise EdgedError(
                "it fails its self-test: onnxruntime gives other answers here than in training. "
                "Upgrade onnxruntime, or train it again."
            )

    @classmethod
    def shared(cls, content: bytes, name: str) -> "Model":
        """One instance for all who hold a model of the same bytes and name."""
        key = hashlib.sha256(content).hexdigest(), name
        with _sharing:
            model = _shared.get(key)
            if model is None or not model._has_installed_plugins():
                model = _shared[key] = cls(content, name)
        return model

    def _has_installed_plugins(self) -> bool:
        """False once a plugin's package has been upgraded and imported again."""
        installed = {entry.plugin for entry in registry.installed().values()}
        return all(type(plugin) in installed for plugin in self.plugins.values())

    @classmethod
    def load(cls, model: str | Path) -> "Model":
        """A bundled model by name, or a file by path."""
        path = Path(str(files("edged_models") / f"{model}.onnx") if model in BUNDLED else model)
        try:
            if not path.is_file():
                hint = did_you_mean(str(model), BUNDLED)
                raise EdgedError(f"no such model file.{hint} `edged-train fit` makes one.")
            if path.stat().st_size > MAX_BYTES:
                raise EdgedError(f"it is larger than the limit of {MAX_BYTES >> 20} MB.")
            return cls.shared(path.read_bytes(), path.stem)
        except OSError as error:
            raise EdgedError(f"{model}: {error.strerror}") from error
        except EdgedError as error:
            raise EdgedError(f"{model}: {error}") from error

    @property
    def outdated(self) -> bool:
        """Whether training again on the same data would give a better model."""
        return self.info.trainer < TRAINER

    def missing(
        self, features: Sequence[str] | None = None, numerics: Numerics = "float32"
    ) -> dict[str, str]:
        """The plugins that `select` leaves out because they cannot run here, with the reasons."""
        return unavailable(self._named(features), numerics)

    def select(
        self, features: Sequence[str] | None = None, numerics: Numerics = "float32"
    ) -> dict[str, Plugin]:
        """The plugins to run: those named, or all, less the `missing` ones.

        Refuses a choice that the model cannot serve.
        """
        missing = self.missing(features, numerics)
        plugins = {k: plugin for k, plugin in self._named(features).items() if k not in missing}
        if missing and not self.info.heads_for(plugins, 0):
            name, reason = next(iter(missing.items()))
            raise UsageError(f'the model "{self.name}" needs the plugin "{name}", but {reason}')
        return plugins

    def _named(self, features: Sequence[str] | None) -> dict[str, Plugin]:
        if features is None:
            return self.plugins
        if not features:
            raise UsageError(f"features: name at least one of {', '.join(self.plugins)}.")
        unknown = [name for name in features if name not in self.plugins]
        for name in unknown:
            registry.plugin_class(name)
        if unknown:
            raise UsageError(
                f'features: the model "{self.name}" was not trained with "{unknown[0]}". To add '
                "it, run: edged-train fit DATA --out MODEL.onnx --features "
                + ",".join([*self.plugins, *unknown])
            )
        if not self.info.heads_for(set(features), 0):
            raise UsageError(
                f'features: the model "{self.name}" works only with all of its plugins: '
                f"{', '.join(self.plugins)}. Models of the default recipe take any subset."
            )
        return {name: plugin for name, plugin in self.plugins.items() if name in features}

    def pipeline(
        self,
        rate: int,
        channels: int,
        features: Sequence[str] | None = None,
        numerics: Numerics = "float32",
    ) -> Pipeline:
        """A pipeline whose windows this model scores."""
        return Pipeline(
            self.select(features, numerics),
            rate,
            channels,
            numerics=numerics,
            window_seconds=self.info.window_seconds,
            keep_frames=self.info.per_frame,
        )

    def score(self, window: Window) -> Scores | None:
        """None if the model cannot work with the plugins that gave features for `window`."""
        inputs = self.info.inputs(window)
        if inputs is None:
            return None
        head = self.info.heads[inputs["heads"].argmax()]
        return replace(self._graph.run(inputs), bandwidth_hz=head.bandwidth_hz)

    def _passes_self_test(self) -> bool:
        test = self.info.self_test
        if test is None or len(test.probabilities) != len(self.info.labels):
            return False
        try:
            inputs = {name: np.array(values, np.float32) for name, values in test.inputs.items()}
            found = self._graph.run(inputs).probabilities
            return np.allclose(found, test.probabilities, rtol=0, atol=TOLERANCE)
        except Exception:
            return False


def _stored(content: bytes, key: str) -> bytes | None:
    """A short metadata value, found without parsing the file.

    In protobuf, the key is followed by the value's tag, a byte for its length, and the value.
    """
    _, found, rest = content.rpartition(key.encode() + b"\x12")
    return rest[1 : 1 + rest[0]] if found and rest else None


def _verified_checksum(content: bytes) -> str:
    """Tested first, so that onnxruntime never parses a damaged file or one of a later format."""
    version, checksum = _stored(content, FORMAT_KEY), _stored(content, CHECKSUM_KEY)
    if not version or not checksum:
        raise EdgedError(
            "it is damaged, or not an ONNX file with edged's metadata. Copy it again. Models are "
            "made with `edged-train fit`, or from your own classifier with `edged.train.api`."
        )
    blanked = content.replace(checksum, BLANK_CHECKSUM.encode())
    if hashlib.sha256(blanked).hexdigest().encode() != checksum:
        raise EdgedError("it is damaged: its checksum does not match. Copy or train it again.")
    if not version.isdigit() or int(version) > FORMAT:
        raise EdgedError(
            f"it has model format {version.decode(errors='replace')}, and this release reads "
            f"formats up to {FORMAT}. Upgrade edged."
        )
    return checksum.decode()


def _read_info(metadata: Mapping[str, str]) -> ModelInfo:
    try:
        return msgspec.json.decode(metadata.get(INFO_KEY, ""), type=ModelInfo)
    except msgspec.DecodeError as error:
        raise EdgedError(f"its metadata is damaged ({error}). Copy or train it again.") from error
