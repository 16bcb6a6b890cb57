"""`edged classify`."""

import argparse
import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from edged.base.text import printable
from edged.cli.batch import add_batch_flags, add_full_scale, choose_format, take_each, writer
from edged.cli.options import add_features, add_numerics
from edged.cli.output import check_output
from edged.errors import UsageError, require_extra

if TYPE_CHECKING:
    from edged.archive.hearing import Classify
    from edged.archive.records import Classification

log = logging.getLogger(__name__)

_PICTURES = (".png", ".svg", ".pdf")
_ANNOTATIONS = ("raven", "audacity")
_REPORT_INTERVAL_SECONDS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", help="audio files of 2 s or more, or folders of them"
    )
    parser.add_argument("--model", default="starter", help="a path (default: the bundled starter)")
    add_features(parser)
    add_numerics(parser)
    parser.add_argument(
        "--min-confidence",
        metavar="P",
        type=probability,
        help="say uncertain under this score, from 0 to 1 (default: the model's own)",
    )
    parser.add_argument("--timeline", action="store_true", help="give the scenes over time")
    parser.add_argument(
        "--sounds", action="store_true", help="also find sounds, such as speech, dogs and alarms"
    )
    parser.add_argument(
        "--listen",
        metavar="SOUND",
        action="append",
        help="find this sound or AudioSet class, not the default ones; repeat it for several",
    )
    parser.add_argument("--scores", action="store_true", help="give the scores of every window")
    parser.add_argument(
        "--format",
        choices=["text", "json", "csv", *_ANNOTATIONS],
        help="what to write (default: text, or what the name of --out stands for)",
    )
    parser.add_argument("--json", action="store_true", help="the same as --format json")
    parser.add_argument(
        "--out",
        metavar="FILE",
        help="write to this file; for raven and audacity, a folder gets a file per recording",
    )
    parser.add_argument(
        "--plot", metavar="FILE.png", type=Path, help="draw the timeline, as PNG, SVG or PDF"
    )
    parser.add_argument(
        "--report",
        metavar="FILE.html",
        type=Path,
        help="write a page of each site's scenes, sounds and levels, by hour and by date",
    )
    add_full_scale(parser, "the report's levels")
    add_batch_flags(parser)


def probability(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ValueError(text)
    return float(text)


def run(args: argparse.Namespace) -> int:
    from edged.archive.annotations import AnnotationFolder
    from edged.archive.files import find_recordings
    from edged.archive.hearing import named
    from edged.archive.jobs import run_job
    from edged.archive.records import Classification
    from edged.archive.report import Report

    out = Path(args.out) if args.out else None
    files = find_recordings(args.paths)
    asked = _asked_format(args)
    to_folder = _names_folder(args, asked)
    form = asked if asked and to_folder else choose_format(asked, out)
    _check_flags(args, form, len(files), to_folder)
    timeline = bool(args.timeline or form in _ANNOTATIONS or args.plot)
    sounds = bool(args.sounds or args.listen)
    job = _job(args, timeline, sounds)
    outcomes = run_job(job, Classification, args.paths, files, args.jobs, args.scheduler)
    report = Report(job, files) if args.report else None
    folder = AnnotationFolder(out, form, args.paths) if out and to_folder else None

    def take(result: Classification, file: str) -> None:
        result = named(result, file)
        if report:
            report.add(result)
        if args.plot:
            from edged.archive.plot import draw_timeline

            draw_timeline(result.timeline or [], printable(Path(file).name), args.plot)
        # The report needs more than the output may have been asked to show.
        show_timeline = timeline and not (form == "csv" and args.scores)
        show(
            replace(
                result,
                timeline=result.timeline if show_timeline else None,
                sounds=result.sounds if sounds else None,
                levels=None,
            )
        )

    with ExitStack() as stack:
        if folder:
            show: Callable[[Classification], object] = folder.write
        else:
            header, render = _renderer(form, job, timeline, sounds, several=len(files) > 1)
            write = stack.enter_context(writer(out, form))
            write(header)
            show = lambda result: write(render(result))  # noqa: E731
        status = take_each(outcomes, take)
    if folder:
        log.info("Files written under %s: %d.", printable(out), folder.written)
    if report:
        report.write(args.report)
        log.info("Wrote %s.", printable(args.report))
    return max(status, 1 if folder and folder.kept else 0)


def _asked_format(args: argparse.Namespace) -> str | None:
    if args.json and args.format not in (None, "json"):
        raise UsageError(f"--json and --format {args.format} ask for different formats.")
    return "json" if args.json else args.format


def _names_folder(args: argparse.Namespace, form: str | None) -> bool:
    """Whether --out names a folder, which gets a file for each recording."""
    if not args.out or form not in _ANNOTATIONS:
        return False
    if args.out.endswith("/") or Path(args.out).is_dir():
        return True
    is_one_file = len(args.paths) == 1 and not Path(args.paths[0]).is_dir()
    return not (Path(args.out).suffix or is_one_file)


def _check_flags(args: argparse.Namespace, form: str, files: int, to_folder: bool) -> None:
    if args.scores and form in _ANNOTATIONS:
        raise UsageError(f"the {form} format has no place for --scores. Use csv or json.")
    if args.scores and args.timeline and form == "csv":
        raise UsageError("CSV has a row for each scene or for each window. Use json for both.")
    if form == "audacity" and files > 1 and not to_folder:
        raise UsageError("Audacity labels are for one recording each. Name a folder with --out.")
    if args.full_scale_db is not None and not args.report:
        raise UsageError("--full-scale-db is for the levels in --report, and in `edged levels`.")
    if args.report:
        if args.report.suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"{args.report}: a report's name ends in .html.")
        check_output(args.report, ".html", ".htm")
    if args.plot:
        if files > 1:
            raise UsageError("--plot draws one file. Run it once for each.")
        if args.plot.suffix.lower() not in _PICTURES:
            endings = ", ".join(_PICTURES)
            raise UsageError(f"{args.plot}: a picture's name ends in one of {endings}.")
        require_extra("plot", "--plot", "matplotlib")
        check_output(args.plot, *_PICTURES)


def _job(args: argparse.Namespace, timeline: bool, sounds: bool) -> "Classify":
    from edged.archive.jobs import Options, classify_job, measure_job

    options = Options(
        timeline=timeline or bool(args.report),
        sounds=args.listen or sounds or bool(args.report),
        scores=args.scores,
        features=args.features,
        numerics=args.numerics,
        min_confidence=args.min_confidence,
        timezone=args.timezone,
    )
    levels = measure_job(_REPORT_INTERVAL_SECONDS, args.full_scale_db, None)
    return classify_job(args.model, options, levels if args.report else None)


def _renderer(
    form: str, job: "Classify", timeline: bool, sounds: bool, *, several: bool
) -> tuple[str, Callable[["Classification"], str]]:
    """The output's first line, and what gives the text for each recording."""
    from edged.archive import formats

    if form == "csv":
        labels = job.loaded_model().info.labels
        columns = formats.csv_columns(labels, timeline=timeline, sounds=sounds, scores=job.scores)
        return formats.csv_lines([columns]), lambda result: formats.as_csv(result, columns)
    if form == "raven":
        table = formats.RavenTable(several=several)
        return table.header, table.rows
    plain = {"text": formats.as_text, "json": formats.as_json, "audacity": formats.as_audacity}
    return "", plain[form]
