"""Flags that several commands share."""

import argparse


def add_features(parser: argparse.ArgumentParser, *, required: bool = False) -> None:
    parser.add_argument(
        "--features",
        metavar="a,b",
        required=required,
        type=lambda text: [name.strip() for name in text.split(",") if name.strip()],
        help="the plugins to use; `edged plugins` lists them",
    )


def add_numerics(parser: argparse.ArgumentParser, *, default: str | None = "float32") -> None:
    parser.add_argument(
        "--numerics",
        choices=["float32", "fixed"],
        default=default,
        help="the arithmetic of the plugins (default: float32)",
    )
