"""`edged-train compare`."""

import argparse
import logging
from pathlib import Path
from typing import Any

from edged.base.text import printable, table
from edged.errors import EdgedError
from edged.train.cli.options import RECIPE_HELP, add_data, chosen_recipe, require_train

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--recipe",
        metavar="NAME",
        action="append",
        help=f"{RECIPE_HELP}; repeat it for each one to compare "
        "(default: all bundled, or with --features the default one)",
    )
    parser.add_argument("--json", action="store_true", help="print a line of JSON per recipe")
    parser.add_argument(
        "--features",
        metavar="a,b",
        action="append",
        type=lambda text: [name.strip() for name in text.split(",") if name.strip()],
        help="use these plugins in place of the recipe's; repeat it for each set to compare",
    )
    add_data(parser)


def run(args: argparse.Namespace) -> int:
    require_train()
    import msgspec

    from edged.features.recipes import bundled
    from edged.train.corpus import load_training, read_sources
    from edged.train.cost import cpu_cost
    from edged.train.evaluation import cross_validate
    from edged.train.metrics import summarise

    names = list(dict.fromkeys(args.recipe or (["default"] if args.features else bundled())))
    runs = [(name, features) for name in names for features in args.features or [None]]
    recipes = [chosen_recipe(name, features) for name, features in runs]
    sources = read_sources(args.data)
    rows: list[dict[str, Any]] = []
    notes: dict[str, None] = {}
    for (name, _), recipe in zip(runs, recipes, strict=True):
        try:
            corpus, usable = load_training(sources, recipe, cache=args.cache)
            if not rows:
                corpus.log()
            evaluation = cross_validate(corpus.clips, usable, seed=args.seed or 0)
        except EdgedError as error:
            log.error("edged-train: %s: %s", recipe.name, error)
            continue
        summary = msgspec.structs.asdict(summarise(evaluation, corpus.warnings, corpus.skipped))
        del summary["predictions"]
        first = evaluation.predictions[0]
        cost = cpu_cost(first.model, first.clip)
        scored = list(first.model.plugins)
        title = _title(name, names) + (f" with {','.join(scored)}" if args.features else "")
        rows.append({"recipe": title, "features": scored, "cpu_ms_per_second": cost, **summary})
        notes |= dict.fromkeys([f"Method: {evaluation.method}.", *evaluation.doubts])
        notes |= dict.fromkeys(evaluation.notes)
        del corpus, evaluation, first  # a recipe's frames can take gigabytes
    rows.sort(key=lambda row: -row["accuracy"])
    if args.json:
        print(msgspec.json.Encoder().encode_lines(rows).decode(), end="")
    elif rows:
        print(_table(rows), "", *notes, sep="\n")
    return int(len(rows) < len(recipes))


def _title(name: str, names: list[str]) -> str:
    """A recipe file goes by its stem, unless another recipe has that too."""
    stem = Path(name).stem
    return stem if [Path(other).stem for other in names].count(stem) == 1 else printable(name)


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
