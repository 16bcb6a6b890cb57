from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.dsp.probe import Signal
from edged.errors import EdgedError
from edged.features.pipeline import Window
from edged.train.extract import Recording
from edged.train.manifest import Entry
from edged.train.splits import plan_splits


def clip(label, name, group=None, fold=None, steps=5, digest=None):
    signal = Signal(-30, 20000, "mono")
    windows = [Window(2 * n, min(2 * n, 10), signal, {}) for n in range(1, steps + 1)]
    entry = Entry(Path(name), label, group, fold)
    return Recording(label, group or name, windows, digest or name, entry=entry, format="")


@given(st.lists(st.lists(st.integers(1, 4), min_size=2, max_size=7), min_size=2, max_size=4))
def test_each_clip_is_tested_once_and_no_group_is_on_both_sides(sizes):
    clips = [
        clip(f"label {i}", f"{i}.{j}.{k}", f"{i}.{j}")
        for i, groups in enumerate(sizes)
        for j, size in enumerate(groups)
        for k in range(size)
    ]
    plan = plan_splits(clips, 10)
    assert not plan.doubts
    assert sorted(c.digest for s in plan.splits for c in s.test) == sorted(c.digest for c in clips)
    for split in plan.splits:
        assert not {c.group for c in split.train} & {c.group for c in split.test}
        assert len({c.label for c in split.train}) == len(sizes)


@given(st.integers(15, 400))
def test_one_recording_is_split_by_time_with_a_gap(steps):
    plan = plan_splits([clip(name, name, steps=steps) for name in "ab"], 10)
    assert "optimistic" in plan.doubts[0]
    assert len(plan.splits) > 1
    for split in plan.splits:
        train, test = split.train[0].windows, split.test[0].windows
        start, end = test[0].end - test[0].seconds, test[-1].end
        assert train
        assert all(w.end <= start - 2 or w.end - w.seconds >= end + 2 for w in train)


def test_given_folds_are_kept_but_shared_groups_and_audio_do_not_train():
    clips = [
        clip("a", "tested", "g", "1", digest="same"),
        clip("a", "same group", "g", "2"),
        clip("a", "same audio", "h", "2", digest="same"),
        clip("a", "other", "i", "2"),
    ]
    first, second = plan_splits(clips, 10).splits
    assert (first.test, first.train, second.test) == (clips[:1], clips[3:], clips[1:])


def test_without_groups_the_score_is_in_doubt_and_a_lone_short_clip_only_trains():
    clips = [clip(label, f"{label}{n}") for label in "ab" for n in range(3)] + [clip("c", "c")]
    plan = plan_splits(clips, 10)
    assert "possibly optimistic" in plan.doubts[0]
    assert plan.untested == ["c"]
    assert all(clips[-1] in split.train for split in plan.splits)


@pytest.mark.parametrize(("window", "needed"), [(2, 12), (10, 28)])
def test_too_little_audio_says_how_much_will_do(window, needed):
    with pytest.raises(EdgedError, match=f"too little audio.* {needed} s"):
        plan_splits([clip(name, name, steps=needed // 2 - 1) for name in "ab"], window)
    assert plan_splits([clip(name, name, steps=needed // 2) for name in "ab"], window).splits
