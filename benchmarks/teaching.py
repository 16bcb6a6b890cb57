"""Five places, 20 s taught for each, beside YAMNet's embeddings on the same draws."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.corpus import Case, grouped, train, windows_of
from benchmarks.streams import splice
from edged.dsp.arithmetic import Array
from edged.train.examples import Clip

PLACES = 5


def report(
    cases: Sequence[Case], embeddings: Mapping[object, Array], draws: int
) -> Iterator[tuple[str, str]]:
    """`embeddings` has YAMNet's rows for each clip's entry."""
    rng, by_label = np.random.default_rng(0), grouped(cases, "label")
    results: dict[str, list[tuple[bool, bool, bool]]] = {"same": [], "other": []}
    for _ in range(draws):
        taught: list[list[Case]] = []
        tests: dict[str, list[Case]] = {"same": [], "other": []}
        for label in rng.choice(sorted(by_label), PLACES, replace=False):
            long = [own for own in grouped(by_label[label], "group").values() if len(own) > 2]
            own = long[rng.integers(len(long))]
            own = [own[index] for index in rng.permutation(len(own))]
            taught.append(own[:2])
            tests["same"] += own[2:]
            tests["other"] += [c for c in by_label[label] if c.clip.group != own[0].clip.group]
        model = train(
            [
                Clip(a.clip.label, a.clip.group, windows_of(splice([a, b]), a.rate))
                for a, b in taught
            ]
        )
        rows = [
            (row, c.clip.label) for pair in taught for c in pair for row in embeddings[c.clip.entry]
        ]
        peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        peer.fit(*zip(*rows, strict=True))
        for kind, own in tests.items():
            answers = peer.predict([embeddings[case.clip.entry].mean(axis=0) for case in own])
            for case, answer in zip(own, answers, strict=True):
                ours = case.rescored(case.clip.windows, model)
                results[kind].append(
                    (ours.right, not ours.verdict.reason, answer == case.clip.label)
                )
    for kind, found in results.items():
        right, named, peer_right = map(fmean, zip(*found, strict=True))
        when_named = fmean(row[0] for row in found if row[1])
        yield (
            f"Taught, on {kind} recordings ({draws} draws)",
            f"{right:.1%} (YAMNet {peer_right:.1%}); names {named:.0%}, {when_named:.1%} right",
        )
