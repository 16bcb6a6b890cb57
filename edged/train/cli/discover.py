"""`edged-train discover`."""

import argparse
import shlex
from contextlib import closing
from pathlib import Path

from edged.base.text import clock, printable, table
from edged.cli.batch import add_batch_flags, take_each
from edged.cli.output import check_output
from edged.errors import EdgedError, UsageError
from edged.train.cli.options import add_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="audio files, or folders of them")
    parser.add_argument(
        "--out",
        metavar="MANIFEST.csv",
        type=Path,
        required=True,
        help="the manifest to write, in which to rename the groups",
    )
    add_report(parser, "the page to write (default: the manifest's name, with .html)")
    add_batch_flags(parser)


def run(args: argparse.Namespace) -> int:
    from edged.archive.files import find_recordings
    from edged.archive.runner import run_files
    from edged.archive.times import parse_zone
    from edged.train.discover import output
    from edged.train.discover.groups import Collection
    from edged.train.discover.survey import Survey, Surveyor

    if args.out.suffix.lower() != ".csv":
        raise UsageError(f"{args.out}: the name of the manifest ends in .csv.")
    if args.jobs is not None and args.jobs < 1:
        raise UsageError("--jobs must be 1 or more.")
    page = args.report or args.out.with_suffix(".html")
    if page.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{page}: the name of the page ends in .html.")
    check_output(args.out, ".csv")
    check_output(page, ".html", ".htm")
    if output.holds_users_work(args.out):
        raise UsageError(f"{args.out}: it holds your own labels. Name another file, or remove it.")
    files = find_recordings(args.paths)
    work = Surveyor(parse_zone(args.timezone) if args.timezone else None)
    outcomes = run_files(
        work, Survey, files, identity=[work, args.paths], jobs=args.jobs, scheduler=args.scheduler
    )
    with closing(Collection()) as collection:
        status = take_each(outcomes, collection.add)
        groups = collection.groups()
    if not groups:
        raise EdgedError("no recording could be used, so nothing was written.")
    output.write_manifest(args.out, groups)
    output.write_overview(page, args.paths, args.out, groups)

    rows = [("group", "audio", "recordings", "sounds like")]
    rows += [(g.label, clock(g.seconds), str(g.files), ", ".join(g.sounds_like)) for g in groups]
    print(table(rows, "<>><"), end="\n\n")
    print(f"Wrote {printable(args.out)}, and {printable(page)} in which to listen to each group.")
    if len(groups) > 1:
        manifest = shlex.quote(printable(args.out))
        print(f"Rename the labels, and then train: edged-train fit {manifest} --out model.onnx")
    else:
        print("It all sounds like one scene. Training needs two, so add recordings of another.")
    return status
