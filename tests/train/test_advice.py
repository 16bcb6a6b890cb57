from types import SimpleNamespace

from edged.train.advice import what_to_record
from edged.train.metrics import LabelScore


def advice(confusion, untested=()):
    labels = {
        label: LabelScore(20, 20, row.get(label, 0) / 20, (0, 1), None)
        for label, row in confusion.items()
    }
    summary = SimpleNamespace(
        labels=labels, confusion=confusion, untested=untested, devices={}, accuracy=0.5
    )
    return what_to_record(summary)


def test_only_a_label_without_a_rival_is_said_to_have_none():
    confusion = {f"a{n}": {f"a{n}": 8, f"a{(n + 1) % 30}": 12} for n in range(30)}
    confusion["vague"] = {f"a{n}": 1 for n in range(20)}
    *rivals, none = advice(confusion)
    assert none.startswith("Often missed, with no single rival: vague.")
    assert "60% of a0 is taken for a1." in rivals[0]
    assert "a29 for a0 (60%)" in rivals[-1]


def test_a_label_that_was_not_tested_gets_advice():
    (sentence,) = advice({"a": {"a": 20}, "b": {"b": 20}}, untested=["rare"])
    assert "rare. Record each again" in sentence
