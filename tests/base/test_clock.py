from edged.base.clock import Clock


def test_a_burst_keeps_the_audio_s_own_pace():
    clock = Clock()
    times = [clock.follow(100 + block / 1000, 2) for block in range(50)]
    assert times == [100 + 2 * block for block in range(50)]


def test_a_recorder_with_a_fast_crystal_does_not_drift_from_the_clock():
    clock = Clock()
    for block in range(100_000):
        at = clock.follow(arrived := block * 1.9998, 2)
    assert at == arrived
