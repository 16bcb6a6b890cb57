"""`edged calibrate`: tell the running daemon how loud the sound that it hears now is."""

import argparse
import logging
import math

from edged.cli.remote import Remote, add_daemon_flags
from edged.errors import UsageError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument(
        "--db",
        type=float,
        help="the level of the steady sound that plays now: that of a calibrator, such as "
        "94, or what a meter beside the microphone shows in dB(A)",
    )
    action.add_argument("--reset", action="store_true", help="remove this input's calibration")
    add_daemon_flags(parser)


def run(args: argparse.Namespace) -> int:
    remote = Remote(args)
    if args.reset:
        remote.request("calibrate", {"db": None})
        print("The calibration is removed.")
        return 0
    if not math.isfinite(args.db):  # JSON would make it null, which removes the calibration
        raise UsageError(f"--db takes a level in decibels, such as 94, and not {args.db}.")
    log.info("Listening for a few seconds. Keep the sound steady.")
    result = remote.request("calibrate", {"db": args.db})
    print(
        f"Heard {result['heard_dbfs']:.1f} dBFS, so full scale is {result['full_scale_db']:.1f} dB "
        "SPL. This input's levels are now sound pressure levels.\n"
        "Calibrate again if you change its microphone or its gain."
    )
    return 0
