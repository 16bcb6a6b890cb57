"""What to record next, from the figures of an evaluation."""

from edged.train.metrics import Summary

_ENOUGH_RECORDINGS = 5
_CONFUSED = 0.15
_WEAK = 0.6
_MOST = 5


def what_to_record(summary: Summary) -> list[str]:
    """Sentences, with the most pressing first."""
    labels, advice = summary.labels, []
    few = [label for label, score in labels.items() if score.recordings < _ENOUGH_RECORDINGS]
    if few:
        listed = ", ".join(f"{label} ({labels[label].recordings})" for label in few)
        advice.append(
            f"These labels have fewer than {_ENOUGH_RECORDINGS} separate recordings: {listed}. "
            "Record them on other days and at other hours. New occasions help more than longer "
            "takes."
        )
    pairs = [
        (count / labels[label].clips, label, other)
        for label, row in summary.confusion.items()
        for other, count in row.items()
        if other != label and other in labels and count / labels[label].clips >= _CONFUSED
    ]
    told: list[set[str]] = []
    for share, label, other in sorted(pairs, reverse=True):
        if {label, other} not in told and len(told) < _MOST:
            told.append({label, other})
            advice.append(
                f"{share:.0%} of {label} is taken for {other}. Record more of both, or give them "
                "one label if you need not tell them apart."
            )
    weak = [label for label in labels if labels[label].recall < _WEAK]
    if weak := [label for label in weak if label not in set(few).union(*told)]:
        advice.append(
            f"Often missed, with no single rival: {', '.join(weak)}. Check their worst clips for "
            "wrong labels, then record more kinds of each."
        )
    return advice or [
        "No label stands out as weak. Record a fresh set on another day with the microphone that "
        "you will use, and score it with evaluate --model."
    ]
