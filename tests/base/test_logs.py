import logging

from edged.base.logs import RateLimit


def test_an_hour_of_one_fault_takes_a_few_lines_and_hides_no_other():
    now, lines = 0, []
    limit = RateLimit(lambda: now)
    for now in range(3700):
        record = logging.LogRecord("edged", logging.WARNING, "a.py", 1, "fault %d", (now,), None)
        if limit.filter(record):
            lines.append(record.getMessage())
    assert len(lines) == 16
    assert lines[0] == "fault 0"
    assert lines[-1].endswith("more like it)")
    assert limit.filter(logging.LogRecord("edged", logging.WARNING, "a.py", 2, "other", (), None))
