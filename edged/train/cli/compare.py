"""`edged-train compare`."""

import argparse
import logging
from pathlib import Path
from typing import Any

from edged.base.text import table
from edged.cli.options import add_features
from edged.errors import EdgedError
from edged.train.cli.options import RECIPE_HELP, add_data, require_train

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--recipe",
        metavar="NAME",
        action="append",
        help=f"{RECIPE_HELP}; repeat it for each one to compare (default: all bundled)",
    )
    parser.add_argument("--json", action="store_true", help="print a line of JSON per recipe")
    add_features(parser)
    add_data(parser)


def run(args: argparse.Namespace) -> int:
    require_train()
    import msgspec

    from edged.features.recipes import bundled, load_recipe
    from edged.train.corpus import load_training
    from edged.train.cost import cpu_cost
    from edged.train.dataset import read_data
    from edged.train.evaluation import cross_validate
    from edged.train.metrics import summarise
    from edged.train.taught import is_store

    recipes = [load_recipe(name).with_features(args.features) for name in args.recipe or bundled()]
    data = args.data if is_store(Path(args.data)) else read_data(args.data)
    rows: list[dict[str, Any]] = []
    notes: dict[str, None] = {}
    for recipe in recipes:
        corpus, usable = load_training(data, recipe, cache=args.cache)
        if recipe is recipes[0]:
            corpus.log()
        try:
            evaluation = cross_validate(corpus.clips, usable, seed=args.seed)
        except EdgedError as error:
            log.error("edged-train: %s: %s", recipe.name, error)
            continue
        summary = msgspec.structs.asdict(summarise(evaluation, corpus.warnings, corpus.skipped))
        del summary["predictions"]
        first = evaluation.predictions[0]
        cost = cpu_cost(first.model, first.clip)
        rows.append({"recipe": recipe.name, "cpu_ms_per_second": cost, **summary})
        notes |= dict.fromkeys([f"Method: {evaluation.method}.", *evaluation.doubts])
        notes |= dict.fromkeys(evaluation.notes)
        del corpus, evaluation, first  # a recipe's frames can take gigabytes
    rows.sort(key=lambda row: -row["accuracy"])
    if args.json:
        print(msgspec.json.Encoder().encode_lines(rows).decode(), end="")
    elif rows:
        print(_table(rows), "", *notes, sep="\n")
    return int(len(rows) < len(recipes))


def _table(rows: list[dict[str, Any]]) -> str:
    header = ("recipe", "accuracy", "95% interval", "balanced", "CPU ms per audio second")
    lines = [
        (
            row["recipe"],
            f"{row['accuracy']:.1%}",
            "{:.0%} to {:.0%}".format(*row["interval"]),
            f"{row['balanced_accuracy']:.1%}",
            f"{row['cpu_ms_per_second']:.2f}" if row["cpu_ms_per_second"] else "",
        )
        for row in rows
    ]
    return table([header, *lines], "<>>>>")
