"""The front end and the converted graph give what the authors' code gives."""

import csv

import numpy as np
import pytest
import soxr

from edged.model.backbone import answers, installed, layout, mel
from tests.rigs.backbone import SHARED

pytestmark = pytest.mark.shared


@pytest.fixture
def reference():
    with np.load(SHARED / "backbone/reference.npz") as arrays:
        return dict(arrays)


def test_at_the_trained_rate(trained_backbone, reference):
    for index, pcm in enumerate(reference["pcm"]):
        power = mel.front_end(32000).power(pcm / np.float32(32768))
        frame = answers.classify(installed.load(), power).frame()
        found = {
            "mel": mel.network_input(power)[0, 0],
            "logits": frame[layout.LOGITS],
            "embedding": frame[layout.EMBEDDED],
        }
        for name, values in found.items():
            np.testing.assert_allclose(values, reference[name][index], atol=2e-4, err_msg=name)


@pytest.mark.parametrize(("rate", "tolerance"), [(48000, 0.05), (96000, 0.2), (44100, 0.2)])
def test_other_rates_need_no_resampling(trained_backbone, reference, rate, tolerance):
    for pcm, logits in zip(reference["pcm"], reference["logits"], strict=True):
        power = mel.front_end(rate).power(
            soxr.resample(pcm / np.float32(32768), 32000, rate, "VHQ")
        )
        found = answers.classify(installed.load(), power).logits
        np.testing.assert_allclose(found, logits, atol=tolerance)


def test_class_names():
    with (SHARED / "backbone/class_labels_indices.csv").open() as file:
        assert layout.class_names() == tuple(row["display_name"] for row in csv.DictReader(file))
