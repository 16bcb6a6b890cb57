"""`edged features`."""

import argparse
from pathlib import Path

from edged.base.text import printable, table
from edged.cli.options import add_features, add_numerics
from edged.cli.output import check_output, replacing
from edged.errors import UsageError

_SUFFIXES = (".npz", ".csv")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="an audio file of 2 s or more")
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        required=True,
        help="a NumPy archive (.npz) of frames and windows, or a table (.csv) of windows",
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
    from edged.archive.api import extract
    from edged.archive.export import write_archive, write_table

    suffix = args.out.suffix.lower()
    if suffix not in _SUFFIXES:
        raise UsageError(f"{args.out}: the name must end in .npz for NumPy, or .csv for a table.")
    check_output(args.out, *_SUFFIXES)
    arrays = extract(args.file, args.features, recipe=args.recipe, numerics=args.numerics)
    with replacing(args.out) as file:
        (write_table if suffix == ".csv" else write_archive)(arrays, file)
    if suffix == ".npz":
        rows = [
            (key, str(array.shape), "text" if array.dtype.kind == "U" else array.dtype.name)
            for key, array in arrays.items()
        ]
        print(table([("array", "shape", "type"), *rows], "<<<"), end="\n\n")
    print(f"Wrote {printable(args.out)}.")
    return 0
