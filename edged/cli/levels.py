"""`edged levels`."""

import argparse
from dataclasses import replace
from pathlib import Path

from edged.cli.batch import add_batch_flags, add_full_scale, choose_format, take_each, writer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="audio files, or folders of them")
    parser.add_argument(
        "--interval",
        metavar="SECONDS",
        type=float,
        help="give the levels of each interval of this length (default: of each whole file)",
    )
    add_full_scale(parser, "levels")
    formats = parser.add_mutually_exclusive_group()
    for name, summary in (("json", "print lines of JSON"), ("csv", "print CSV")):
        formats.add_argument(
            f"--{name}", dest="format", action="store_const", const=name, help=summary
        )
    parser.add_argument(
        "--out", metavar="FILE", type=Path, help="write to this .csv, .json or .txt file"
    )
    add_batch_flags(parser)


def run(args: argparse.Namespace) -> int:
    from edged.archive import formats
    from edged.archive.files import find_recordings
    from edged.archive.jobs import measure_job, run_job
    from edged.archive.records import Level

    form = choose_format(args.format, args.out)
    job = measure_job(args.interval, args.full_scale_db, args.timezone)
    files = find_recordings(args.paths)
    outcomes = run_job(job, list[Level], args.paths, files, args.jobs, args.scheduler)
    render = {"json": formats.levels_as_json, "csv": formats.levels_as_csv}.get(
        form, formats.levels_as_text
    )
    with writer(args.out, form) as write:

        def take(levels: list[Level], file: str) -> None:
            write(render([replace(level, file=file) for level in levels]))

        if form == "csv":
            write(formats.csv_lines([formats.LEVEL_COLUMNS]))
        return take_each(outcomes, take)
