import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from edged.base.labels import clean_label, label_key
from edged.errors import UsageError


@pytest.mark.parametrize(
    "twin",
    ["My Café", "my  café.", "my_cafe\u0301", "my\xa0café!", "my ca\u00adfé", "\uff4dy-café\ufe0f"],
)
def test_twins_share_a_key(twin):
    assert label_key(twin) == label_key(clean_label(twin)) == label_key("my café")


def test_labels_that_read_differently_do_not():
    labels = ["C", "C#", "room 1-2", "room 12", "floor -1", "floor 1", "cafe", "café", "?", "!"]
    assert len(set(map(label_key, labels))) == len(labels)


@pytest.mark.parametrize(
    "text", ["\u200b", "\u200d", "\u3164", "\u2800 \ufeff", "\ufe0f", "\u0301", "Uncertain."]
)
def test_what_cannot_be_seen_or_passes_for_a_state_is_refused(text):
    with pytest.raises(UsageError):
        clean_label(text)


@pytest.mark.parametrize("label", ["👩\u200d🍳", "❤\ufe0f", "می\u200cروم", "रसोई", "雨"])
def test_every_script_is_kept_as_it_is(label):
    assert clean_label(label) == label


@given(st.text(max_size=12))
def test_cleaning_twice_changes_nothing(text):
    try:
        label = clean_label(text)
    except UsageError:
        assume(False)
    assert clean_label(label) == label
