"""`edged-train evaluate`."""

import argparse
import logging
from typing import TYPE_CHECKING

from edged.base.text import table
from edged.cli.options import add_features, add_numerics
from edged.cli.output import check_output
from edged.errors import UsageError
from edged.train.cli.options import RECIPE_HELP, add_data, add_report, chosen_recipe, require_train

if TYPE_CHECKING:
    from edged.train.metrics import Summary

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument("--model", help="score this model as it is: a bundled name or a path")
    subject.add_argument(
        "--recipe", metavar="NAME", help=f"cross-validate {RECIPE_HELP} (default: default)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_report(parser, "also write a page")
    add_features(parser)
    add_numerics(parser)
    add_data(parser)


def run(args: argparse.Namespace) -> int:
    require_train()
    import msgspec

    from edged.features.pipeline import check_numerics
    from edged.model.file import Model
    from edged.train.corpus import load_corpus, load_training
    from edged.train.evaluation import cross_validate, score_model
    from edged.train.extract import Extractor
    from edged.train.metrics import summarise

    if args.numerics == "fixed" and not args.model:
        raise UsageError("--numerics fixed needs --model: training is always in float32.")
    if args.model and args.seed is not None:
        raise UsageError("--seed has no use with --model: scoring a model makes no random choice.")
    if args.report:
        check_output(args.report, ".html", ".htm")
    if args.model:
        model = Model.load(args.model)
        plugins, info = model.select(args.features, args.numerics), model.info
        check_numerics(plugins, args.numerics)
        extractor = Extractor(plugins, info.window_seconds, info.per_frame, args.numerics)
        corpus = load_corpus(args.data, extractor, cache=args.cache)
        corpus.log()
        evaluation = score_model(model, corpus.clips)
        for name, reason in model.missing(args.features, args.numerics).items():
            evaluation.notes.append(f"Scored without {name}: {reason}")
        if args.features:
            evaluation.notes.append(f"Scored with only these plugins: {', '.join(plugins)}.")
    else:
        recipe = chosen_recipe(args.recipe or "default", args.features)
        corpus, recipe = load_training(args.data, recipe, cache=args.cache)
        corpus.log()
        evaluation = cross_validate(corpus.clips, recipe, seed=args.seed or 0)
    summary = summarise(evaluation, corpus.warnings, corpus.skipped)
    if args.json:
        print(msgspec.json.encode(summary).decode())
        for message in (*evaluation.doubts, *evaluation.notes):
            log.warning("%s", message)
    else:
        print(_describe(summary), *evaluation.doubts, *evaluation.notes, sep="\n")
    if args.report:
        from edged.train.report import write_report

        write_report(args.report, args.data, evaluation, summary)
    return 0


def _describe(summary: "Summary") -> str:
    rows = [("label", "clips", "right", "95% interval", "most often taken for")]
    for label, score in summary.labels.items():
        wrong = {other: n for other, n in summary.confusion[label].items() if other != label}
        worst = max(wrong, key=wrong.__getitem__, default=None)
        rows.append(
            (
                label,
                str(score.clips),
                f"{score.recall:.0%}",
                "{:.0%} to {:.0%}".format(*score.interval),
                f"{worst} ({wrong[worst]})" if worst else "",
            )
        )
    low, high = summary.interval
    lines = [
        table(rows, "<>>><"),
        "",
        *([_by_device(summary), ""] if summary.devices else []),
        f"Accuracy: {summary.accuracy:.1%} of {summary.clips} clips (95% interval {low:.0%} to "
        f"{high:.0%}; balanced {summary.balanced_accuracy:.1%}).",
        f"Method: {summary.method}.",
    ]
    if summary.named_accuracy is not None:
        lines.append(
            f"It names a scene for {summary.named_share:.0%} of the clips, and is right on "
            f"{summary.named_accuracy:.0%} of those."
        )
    if summary.skipped:
        lines.append(f"Files that could not be used, and are not counted: {len(summary.skipped)}.")
    return "\n".join(lines)


def _by_device(summary: "Summary") -> str:
    rows = [("device or DATA", "clips", "right", "named", "right when named")]
    for name, score in summary.devices.items():
        shares = (score.accuracy, score.named_share, score.named_accuracy)
        right, named, then_right = ("" if share is None else f"{share:.0%}" for share in shares)
        rows.append((name, str(score.clips), right, named, then_right))
    return table(rows, "<>>>>")
