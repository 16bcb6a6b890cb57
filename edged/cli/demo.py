"""`edged demo`."""

import argparse

from edged.errors import require_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        metavar="FILE|mic",
        help="label this with the starter model (default: train on generated scenes, play others)",
    )
    parser.add_argument(
        "--stay", action="store_true", help="play in real time until Ctrl+C, and show the live page"
    )


def run(args: argparse.Namespace) -> int:
    require_extra("demo", "The demo", "amqtt", "sklearn", "skl2onnx")
    from edged.demo.show import show

    show(args.source, stay=args.stay)
    return 0
