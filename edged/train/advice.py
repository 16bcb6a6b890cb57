"""What to record next, from the figures of an evaluation."""

from typing import NamedTuple

from edged.train.metrics import Summary

_ENOUGH_RECORDINGS = 5
_RIVAL_SHARE = 0.15
"""Another label is a rival if it takes this share of a label's clips."""
_WEAK_RECALL = 0.6
_PAIRS_IN_FULL = 5
_WEAK_DEVICE_GAP = 0.15


class _Rivalry(NamedTuple):
    share: float
    label: str
    rival: str


def what_to_record(summary: Summary) -> list[str]:
    """Sentences, with the most pressing first."""
    rivalries = _rivalries(summary)
    advice = [
        *_untested(summary),
        *_too_few(summary),
        *_confusions(rivalries),
        *_weak(summary, {rivalry.label for rivalry in rivalries}),
        *_weak_devices(summary),
    ]
    return advice or [
        "No label stands out as weak. Record a fresh set on another day with the microphone that "
        "you will use, and score it with evaluate --model."
    ]


def _untested(summary: Summary) -> list[str]:
    where = "on another device or day" if summary.devices else "on another day"
    sentence = (
        f"These labels could not be tested: {', '.join(summary.untested)}. "
        f"Record each again {where}."
    )
    return [sentence] if summary.untested else []


def _too_few(summary: Summary) -> list[str]:
    counts = {label: score.recordings for label, score in summary.labels.items()}
    few = [f"{label} ({count})" for label, count in counts.items() if count < _ENOUGH_RECORDINGS]
    what = "devices or separate recordings" if summary.devices else "separate recordings"
    if len(few) == len(counts):
        finding = f"Every label has fewer than {_ENOUGH_RECORDINGS} {what}."
    else:
        finding = f"These labels have fewer than {_ENOUGH_RECORDINGS} {what}: {', '.join(few)}."
    remedy = "Record on other days and at other hours. New occasions help more than longer takes."
    return [f"{finding} {remedy}"] if few else []


def _rivalries(summary: Summary) -> list[_Rivalry]:
    """The strongest first."""
    pairs = [
        _Rivalry(count / summary.labels[label].clips, label, other)
        for label, row in summary.confusion.items()
        for other, count in row.items()
        if other != label and (other in summary.labels or other in summary.untested)
    ]
    return sorted((pair for pair in pairs if pair.share >= _RIVAL_SHARE), key=lambda p: -p.share)


def _confusions(rivalries: list[_Rivalry]) -> list[str]:
    """Each label's strongest rival."""
    strongest: dict[str, _Rivalry] = {}
    for rivalry in rivalries:
        strongest.setdefault(rivalry.label, rivalry)
    pairs = list(strongest.values())
    advice = [
        f"{share:.0%} of {label} is taken for {rival}."
        for share, label, rival in pairs[:_PAIRS_IN_FULL]
    ]
    if rest := [f"{p.label} for {p.rival} ({p.share:.0%})" for p in pairs[_PAIRS_IN_FULL:]]:
        advice.append(f"Also taken for another label: {'; '.join(rest)}.")
    if advice:
        advice[0] += (
            " For each such pair, record more of both, or give them one label if you need not "
            "tell them apart."
        )
    return advice


def _weak(summary: Summary, with_rival: set[str]) -> list[str]:
    weak = [label for label, score in summary.labels.items() if score.recall < _WEAK_RECALL]
    weak = [label for label in weak if label not in with_rival]
    sentence = (
        f"Often missed, with no single rival: {', '.join(weak)}. Check their worst clips for "
        "wrong labels, then record more kinds of each."
    )
    return [sentence] if weak else []


def _weak_devices(summary: Summary) -> list[str]:
    limit = summary.accuracy - _WEAK_DEVICE_GAP
    weak = [
        f"{name} ({s.accuracy:.0%})" for name, s in summary.devices.items() if s.accuracy < limit
    ]
    sentence = (
        f"These do much worse than the rest: {', '.join(weak)}. Check their microphones, and that "
        "each label means the same there as elsewhere."
    )
    return [sentence] if weak else []
