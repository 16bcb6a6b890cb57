import time

from prometheus_client.parser import text_string_to_metric_families

from tests.rigs.journal import levels
from tests.rigs.page import fetch

AWKWARD = 'a "b" \\'


def scrape(page):
    families = text_string_to_metric_families(fetch(page.url, "/metrics")[1])
    return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}


def test_one_input_has_the_documented_metrics_and_no_input_label(scripted):
    device = scripted()
    device.first.state["scores"] = {"rain": 0.9}
    device.first.taught["labels"] = [{"label": AWKWARD, "seconds": 30}]
    assert scrape(device.page) == {
        ("edged_info", "starter", "hall", "1"): 1,
        ("edged_scene", "rain"): 1,
        **{("edged_scene", other): 0 for other in ("quiet", "uncertain", "silence", "no_input")},
        ("edged_score", "rain"): 0.9,
        ("edged_confidence",): 0.9,
        ("edged_level_dbfs",): -40,
        ("edged_healthy",): 1,
        ("edged_input_up",): 1,
        ("edged_dropped_audio_seconds_total",): 0,
        ("edged_backlog_events",): 0,
        ("edged_dropped_events_total",): 0,
        ("edged_taught_seconds", AWKWARD): 30,
        ("edged_cpu_percent",): 1.5,
        ("edged_memory_bytes",): 80e6,
        ("edged_uptime_seconds",): 60,
    }


def test_inputs_are_told_apart_and_dbfs_never_passes_for_sound_pressure(scripted):
    device = scripted("hall", "porch")
    device.inputs["hall"].status = {"levels": levels(time.time(), -40.0), "sounds": {"dog": True}}
    device.inputs["porch"].status = {"levels": levels(time.time(), 55.0, unit="dB SPL")}
    samples = scrape(device.page)
    assert samples["edged_sound", "hall", "dog"] == 1
    assert samples["edged_noise_dbfs", "laeq", "hall"] == -40
    assert samples["edged_octave_db_spl", "1000", "porch"] == 47
    assert samples["edged_noise_db_spl", "laeq", "porch"] == 55
    assert not [key for key in samples if "spl" in key[0] and "hall" in key]
    assert ("edged_uptime_seconds",) in samples
