"""Make the starter model from openly licensed recordings, or score it on TUT Acoustic Scenes."""

import argparse
import csv
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from edged.model.file import Model
from edged.train.corpus import load_corpus
from edged.train.dataset import read_data
from edged.train.evaluation import score_model
from edged.train.extract import Extractor
from edged.train.metrics import Summary, summarise

MODELS = Path(__file__).parent.parent / "models"
# The starter's label: the labels that train it, and the TUT labels that test it.
LABELS = {
    "nature": ("forest park", "forest_path park"),
    "street": ("street", "city_center"),
    "crowd": ("restaurant shop airport", "cafe/restaurant grocery_store"),
    "quiet_room": ("office library home", "office library home"),
    "vehicle": ("train airplane", "bus car train tram"),
    "water": ("beach rain", "beach"),
}
TRAINS, TESTS = (
    {source: label for label, sides in LABELS.items() for source in sides[side].split()}
    for side in (0, 1)
)


def make(data: Path, recipe: Path, out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "manifest.csv")
        with manifest.open("w", newline="") as file:
            rows = [
                (entry.path.absolute(), TRAINS[entry.label], entry.group)
                for entry in read_data(data)
                if entry.label in TRAINS
            ]
            csv.writer(file).writerows([("path", "label", "group"), *rows])
        words: Sequence[str | Path] = ["fit", manifest, "--recipe", recipe, "--out", out]
        subprocess.run([sys.executable, "-m", "edged.train", *words], check=True)


def credit(data: Path, card: Path) -> None:
    """Rewrite the table that ends the card, from the manifest's `credit` and `licence`."""
    with (data / "manifest.csv").open(newline="") as file:
        used = [row for row in csv.DictReader(file) if row["label"] in TRAINS]
    rows = {
        f"| {TRAINS[r['label']]} | {r['credit']} | {r['licence']} | {r['change']} |" for r in used
    }
    header = "| Label | Recording | Licence | Part used |\n|---|---|---|---|\n"
    card.write_text(card.read_text().partition(header)[0] + header + "\n".join(sorted(rows)) + "\n")


def score(data: Path, model: Model) -> Summary:
    entries = [replace(e, label=TESTS[e.label]) for e in read_data(data) if e.label in TESTS]
    return summarise(score_model(model, load_corpus(entries, Extractor(model.plugins)).clips))


def report(data: Path) -> Iterator[tuple[str, str]]:
    summary = score(data, Model.load("starter"))
    yield "Starter: balanced accuracy", f"{summary.balanced_accuracy:.1%}"
    yield "Starter: clips that it names", f"{summary.named_share:.1%}"
    yield "Starter: right when it names one", f"{summary.named_accuracy or 0:.1%}"
    for label, found in summary.labels.items():
        yield f"Starter: {label} clips found", f"{found.recall:.0%} of {found.clips}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["make", "score"])
    parser.add_argument("data", type=Path, help="a folder with manifest.csv")
    args = parser.parse_args()
    if args.action == "make":
        make(args.data, MODELS / "starter.toml", MODELS / "starter.onnx")
        credit(args.data, MODELS / "starter.md")
    else:
        for row in report(args.data):
            print(*row, sep=": ")
