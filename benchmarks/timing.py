"""Side-by-side timing in one process."""

import statistics
import time
from collections.abc import Callable, Mapping


def cpu_seconds(jobs: Mapping[str, Callable[[], object]], rounds: int = 9) -> dict[str, float]:
    """The median CPU time of each job. Jobs take turns, after one round that is not counted."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            start = time.process_time()
            job()
            times[name].append(time.process_time() - start)
    return {name: statistics.median(values[1:]) for name, values in times.items()}
