"""`edged-train fit`."""

import argparse
import shlex
from pathlib import Path

from edged.base.files import write_atomically
from edged.base.text import clock, printable, table
from edged.cli.options import add_features
from edged.cli.output import check_output
from edged.train.cli.options import RECIPE_HELP, add_data, require_train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="MODEL.onnx", type=Path, required=True, help="the model to write"
    )
    parser.add_argument(
        "--recipe", metavar="NAME", default="default", help=f"{RECIPE_HELP} (default: default)"
    )
    add_features(parser)
    add_data(parser)


def run(args: argparse.Namespace) -> int:
    require_train()
    from edged.features.recipes import load_recipe
    from edged.train.corpus import load_training

    recipe = load_recipe(args.recipe).with_features(args.features)
    check_output(args.out, ".onnx")
    corpus, recipe = load_training(args.data, recipe, cache=args.cache)
    corpus.log()

    from edged.model.file import Model
    from edged.train.fit import fit

    clips = corpus.clips
    content = fit(clips, recipe, seed=args.seed, grouped=all(clip.entry.group for clip in clips))
    info = Model(content, args.out.stem).info
    write_atomically(args.out, content)

    rows = [("label", "clips", "recordings", "audio")]
    for label in info.labels:
        own = [clip for clip in clips if clip.label == label]
        seconds = sum(clip.windows[-1].end for clip in own)
        rows.append((label, str(len(own)), str(len({c.group for c in own})), clock(seconds)))
    print(table(rows, "<>>>"), end="\n\n")
    print(f"Wrote {printable(args.out)} ({len(content) / 1000:.0f} kB): {', '.join(info.plugins)}.")
    for name in recipe.plugins.keys() - info.plugins.keys():
        print(f"Left out {name}: it needs true stereo audio for every label.")
    if info.accuracy:
        doubt = " That may be optimistic." if info.accuracy.optimistic else ""
        print(f"Accuracy: about {info.accuracy.value:.0%} ({info.accuracy.method}).{doubt}")
    print(f"Try it: edged classify FILE --model {shlex.quote(printable(args.out))}")
    return 0
