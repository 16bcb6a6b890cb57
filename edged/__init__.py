"""Acoustic scene labels from a microphone to MQTT."""

import os

__version__ = "0.1.0"

# onnxruntime reports home unless this is set before its first import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
