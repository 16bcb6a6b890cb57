"""`edged page`: the link to the running daemon's page."""

import argparse
import logging

from edged.daemon.config import add_config_flags, find_state_dir
from edged.outputs import control

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    reach = parser.add_mutually_exclusive_group()
    reach.add_argument(
        "--network",
        action="store_const",
        const=True,
        help="open the page to your network, behind a token; this lasts across restarts",
    )
    reach.add_argument(
        "--local",
        dest="network",
        action="store_const",
        const=False,
        help="undo --network, and replace the token",
    )


def run(args: argparse.Namespace) -> int:
    page = control.request(find_state_dir(args), "page", {"network": args.network})
    print("\n".join(page["urls"]))
    if not page["network"]:
        log.info("Only this machine can open it. For a phone, run: edged page --network")
    elif args.network is False:
        log.info("The token is new. The page stays on your network: see `host` under [web].")
    else:
        log.info("Anyone on your network who has this link can see the scenes and teach.")
    return 0
