"""`edged classify`."""

import argparse
import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from edged.base.labels import RESERVED
from edged.base.text import clock, printable, table
from edged.cli.options import add_features, add_numerics
from edged.errors import EdgedError, UsageError, require_extra

if TYPE_CHECKING:
    from edged.analysers.scene.decision import Verdict
    from edged.analysers.scene.timeline import Segment
    from edged.model.file import Model

log = logging.getLogger(__name__)

_PICTURES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", help="audio files of 2 s or more")
    parser.add_argument("--model", default="starter", help="a path (default: the bundled starter)")
    add_features(parser)
    add_numerics(parser)
    parser.add_argument(
        "--min-confidence",
        metavar="P",
        type=probability,
        help="say uncertain under this score, from 0 to 1 (default: the model's own)",
    )
    parser.add_argument("--json", action="store_true", help="print a line of JSON per file")
    parser.add_argument(
        "--timeline",
        action="store_true",
        help="give the scenes over time: as a table, with --json as JSON, with --plot as a picture",
    )
    parser.add_argument(
        "--plot", metavar="FILE.png", type=Path, help="draw the timeline, as PNG, SVG or PDF"
    )


def probability(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ValueError(text)
    return float(text)


def run(args: argparse.Namespace) -> int:
    from edged.features.pipeline import check_numerics
    from edged.model.file import Model

    if args.plot:
        _check_plot(args.plot, len(args.files))
    model = Model.load(args.model)
    check_numerics(model.select(args.features), args.numerics)
    status = 0
    for file in args.files:
        try:
            verdict, segments = _classify(file, model, args)
        except EdgedError as error:
            log.error("edged: %s", printable(error))
            status = max(status, error.exit_status)
            continue
        print((_as_json if args.json else _as_text)(file, verdict, segments), flush=True)
        if args.plot:
            from edged.archive.plot import draw_timeline

            draw_timeline(segments, printable(Path(file).name), args.plot)
    return status


def _check_plot(path: Path, files: int) -> None:
    from edged.cli.output import check_output

    if files > 1:
        raise UsageError("--plot draws one file. Run it once for each.")
    if path.suffix.lower() not in _PICTURES:
        raise UsageError(f"{path}: a picture's name ends in one of {', '.join(_PICTURES)}.")
    require_extra("plot", "--plot", "matplotlib")
    check_output(path, *_PICTURES)


def _classify(
    file: str, model: "Model", args: argparse.Namespace
) -> tuple["Verdict", list["Segment"]]:
    from edged.analysers.scene.decision import judge_recording
    from edged.analysers.scene.timeline import Timeline
    from edged.inputs.recording import open_recording, unpadded, windows_of

    timeline = Timeline(model, args.min_confidence)
    with open_recording(Path(file)) as audio:
        pipeline = model.pipeline(audio.rate, audio.channels, args.features, args.numerics)
        if args.timeline or args.plot:
            windows = timeline.follow(windows_of(audio, pipeline))
        else:
            windows = windows_of(unpadded(audio), pipeline)
        verdict = judge_recording(model, windows, args.min_confidence)
    assert verdict, "audio without a window is an error"
    return verdict, timeline.segments


def _as_json(file: str, verdict: "Verdict", segments: list["Segment"]) -> str:
    result = {"file": file, **asdict(verdict)}
    if segments:
        result["timeline"] = [asdict(segment) for segment in segments]
    return json.dumps(result)


def _as_text(file: str, verdict: "Verdict", segments: list["Segment"]) -> str:
    if verdict.best is None:
        detail = verdict.reason
    elif verdict.reason:
        detail = f"{verdict.reason}; nearest is {verdict.best}, {verdict.confidence:.0%}"
    else:
        detail = f"{verdict.confidence:.0%}"
    line = f"{printable(file)}: {verdict.scene} ({detail})"
    if not segments:
        return line
    rows = [
        (
            clock(s.start),
            clock(s.end),
            s.scene,
            "" if s.scene in RESERVED else f"{s.confidence:.0%}",
        )
        for s in segments
    ]
    return f"{line}\n{table([('start', 'end', 'scene', 'confidence'), *rows], '>><>')}"
