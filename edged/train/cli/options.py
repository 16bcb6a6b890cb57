"""What the sub-commands of `edged-train` share."""

import argparse

from edged.errors import require_extra

RECIPE_HELP = "a bundled recipe or a TOML file"


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="a folder with a sub-folder per label, or a manifest (path, label, and optionally "
        "group, fold, start, end), or a folder that holds manifest.csv, meta.csv or meta.txt",
    )
    parser.add_argument(
        "--seed", metavar="N", type=seed, default=0, help="for all random choices (default: 0)"
    )
    parser.add_argument(
        "--no-cache", dest="cache", action="store_false", help="neither read nor keep features"
    )


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise ValueError(text)
    return int(text)


def require_train() -> None:
    require_extra("train", "training", "sklearn", "skl2onnx", "onnx", "joblib", "tqdm", "jinja2")
