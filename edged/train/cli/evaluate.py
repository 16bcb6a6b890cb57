"""`edged-train evaluate`."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from edged.base.files import write_atomically
from edged.base.text import printable, table
from edged.cli.options import add_features, add_numerics
from edged.cli.output import check_output
from edged.errors import UsageError
from edged.train.cli.options import RECIPE_HELP, add_data, require_train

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
    parser.add_argument("--report", metavar="FILE.html", type=Path, help="also write a page")
    add_features(parser)
    add_numerics(parser)
    add_data(parser)


def run(args: argparse.Namespace) -> int:
    require_train()
    import msgspec

    from edged.features.pipeline import check_numerics
    from edged.features.recipes import load_recipe
    from edged.model.file import Model
    from edged.train.corpus import load_corpus, load_training
    from edged.train.evaluation import cross_validate, score_model
    from edged.train.extract import Extractor
    from edged.train.metrics import summarise

    if args.numerics == "fixed" and not args.model:
        raise UsageError("--numerics fixed needs --model: training is always in float32.")
    if args.report:
        check_output(args.report, ".html", ".htm")
    if args.model:
        model = Model.load(args.model)
        plugins, info = model.select(args.features), model.info
        check_numerics(plugins, args.numerics)
        extractor = Extractor(plugins, info.window_seconds, info.per_frame, args.numerics)
        corpus = load_corpus(args.data, extractor, cache=args.cache)
        corpus.log()
        evaluation = score_model(model, corpus.clips)
    else:
        recipe = load_recipe(args.recipe or "default").with_features(args.features)
        corpus, recipe = load_training(args.data, recipe, cache=args.cache)
        corpus.log()
        evaluation = cross_validate(corpus.clips, recipe, seed=args.seed)
    summary = summarise(evaluation, corpus.warnings, corpus.skipped)
    if args.json:
        print(msgspec.json.encode(summary).decode())
        for message in (*evaluation.doubts, *evaluation.notes):
            log.warning("%s", message)
    else:
        print(_describe(summary), *evaluation.doubts, *evaluation.notes, sep="\n")
    if args.report:
        from edged.train.report import render

        page = render(printable(args.data), evaluation, summary)
        write_atomically(args.report, page.encode())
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
