"""`edged features`."""

import argparse
from pathlib import Path

from edged.base.text import printable, table
from edged.cli.options import add_features, add_numerics
from edged.cli.output import check_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="an audio file of 2 s or more")
    parser.add_argument(
        "--out", metavar="FILE.npz", type=Path, required=True, help="the NumPy archive to write"
    )
    add_features(parser)
    parser.add_argument(
        "--recipe",
        metavar="NAME",
        default="default",
        help="take the plugins and their parameters from this bundled recipe or TOML file",
    )
    add_numerics(parser)


def run(args: argparse.Namespace) -> int:
    import io

    import numpy as np

    from edged.archive.export import export_features
    from edged.base.files import write_atomically
    from edged.features.pipeline import check_numerics
    from edged.features.recipes import load_recipe

    recipe = load_recipe(args.recipe).with_features(args.features)
    check_numerics(recipe.plugins, args.numerics)
    check_output(args.out, ".npz")
    arrays = export_features(args.file, recipe, args.numerics)
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    write_atomically(args.out, archive.getvalue())
    rows = [(key, str(array.shape), array.dtype.name) for key, array in arrays.items()]
    rows = [(key, shape, "text" if kind.startswith("str") else kind) for key, shape, kind in rows]
    print(table([("array", "shape", "type"), *rows], "<<<"))
    print(f"\nWrote {printable(args.out)}.")
    return 0
