import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.teach.recent import Recent


@given(
    st.lists(st.integers(1, 900), min_size=1, max_size=30),
    st.sampled_from([1, 3, 32768]),
    st.booleans(),
)
def test_it_holds_the_last_half_minute_of_16_bit_audio_exactly(lengths, peak, as_float):
    values = np.random.default_rng(0).integers(-peak, peak, (sum(lengths), 2))
    values[::50] = -peak, peak - 1
    pcm, recent = values.astype(np.float32) / 32768, Recent()
    for chunk in np.split(pcm if as_float else values.astype(np.int16), np.cumsum(lengths)[:-1]):
        recent.add(chunk, 100)
    seconds = int(recent.seconds)
    assert seconds == min(len(pcm) // 100, 30)
    held = np.concatenate([pcm[:0], *recent.last(seconds)])
    assert held.dtype == np.float32
    np.testing.assert_array_equal(held, pcm[len(pcm) - 100 * seconds :])
    assert sum(map(len, recent.last(1000))) < 3000 + 900


@pytest.mark.parametrize("dbfs", [-100, -20, 10])
def test_float_audio_keeps_its_detail_at_any_level(dbfs):
    pcm = np.random.default_rng(0).normal(0, 10 ** (dbfs / 20), (8000, 1)).astype(np.float32)
    recent = Recent()
    recent.add(pcm, 8000)
    assert np.std(next(recent.last(1)) - pcm) < 3e-4 * pcm.std()
    assert recent.level_dbfs() == pytest.approx(dbfs, abs=0.3)
    recent.add(pcm * np.nan, 8000)
    assert (recent.seconds, recent.level_dbfs()) == (0, None)
