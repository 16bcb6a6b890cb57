"""`edged-train fit`."""

import argparse
import shlex
from pathlib import Path

from edged.base.files import write_atomically
from edged.base.text import clock, printable, table
from edged.cli.options import add_features
from edged.cli.output import check_output
from edged.errors import EdgedError, UsageError
from edged.train.cli.options import RECIPE_HELP, add_data, add_report, chosen_recipe, require_train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="MODEL.onnx", type=Path, required=True, help="the model to write"
    )
    parser.add_argument(
        "--recipe", metavar="NAME", default="default", help=f"{RECIPE_HELP} (default: default)"
    )
    add_report(parser, "also cross-validate, and write a page of how the recipe does")
    add_features(parser)
    add_data(parser)


def run(args: argparse.Namespace) -> int:
    require_train()
    from edged.train.corpus import load_training

    recipe = chosen_recipe(args.recipe, args.features)
    check_output(args.out, ".onnx")
    if args.report:
        check_output(args.report, ".html", ".htm")
        if args.report.resolve() == args.out.resolve():
            raise UsageError("--out and --report name the same file. Give each its own.")
    corpus, recipe = load_training(args.data, recipe, cache=args.cache)
    corpus.log()

    from edged.model.file import Model
    from edged.train.evaluation import cross_validate, left_out
    from edged.train.fit import fit

    clips, seed = corpus.clips, args.seed or 0
    content = fit(clips, recipe, seed=seed, grouped=all(clip.entry.group for clip in clips))
    model = Model(content, args.out.stem)
    info = model.info
    write_atomically(args.out, content)

    groups = "devices" if all(clip.entry.is_device for clip in clips) else "recordings"
    rows = [("label", "clips", groups, "audio")]
    for label in info.labels:
        own = [clip for clip in clips if clip.label == label]
        seconds = sum(clip.windows[-1].end for clip in own)
        rows.append((label, str(len(own)), str(len({c.group for c in own})), clock(seconds)))
    print(table(rows, "<>>>"), end="\n\n")
    print(f"Wrote {printable(args.out)} ({len(content) / 1000:.0f} kB): {', '.join(info.plugins)}.")
    for sentence in left_out(recipe, model):
        print(sentence)
    if info.accuracy:
        doubt = " That may be optimistic." if info.accuracy.optimistic else ""
        print(f"Accuracy: about {info.accuracy.value:.0%} ({info.accuracy.method}).{doubt}")
    print(f"Try it: edged classify FILE --model {shlex.quote(printable(args.out))}")
    if args.report:
        from edged.train.metrics import summarise
        from edged.train.report import write_report

        try:
            evaluation = cross_validate(clips, recipe, seed=seed)
        except EdgedError as error:
            raise EdgedError(f"the model is written, but there is no report: {error}") from error
        summary = summarise(evaluation, corpus.warnings, corpus.skipped)
        write_report(args.report, args.data, evaluation, summary)
        print(f"Wrote {printable(args.report)}: {summary.accuracy:.1%} by {summary.method}.")
    return 0
