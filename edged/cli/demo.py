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
        "--stay",
        action="store_true",
        help="play in real time, again and again until Ctrl+C, and show the live page",
    )
    parser.add_argument(
        "--network",
        action="store_true",
        help="as --stay, and let a phone on your network open the page, behind a token",
    )


def run(args: argparse.Namespace) -> int:
    require_extra("demo", "The demo", "amqtt", "sklearn", "skl2onnx")
    from edged.demo.show import show

    show(args.source, stay=args.stay or args.network, network=args.network)
    return 0
