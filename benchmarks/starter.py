"""Rebuild what ships in `models/` from openly licensed recordings. It needs the backbone.

DATA holds the folders `open` and `sounds`, each with a `manifest.csv` that gives `path`, `label`,
`group`, `licence` and `credit`.
"""

import argparse
import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import surroundings
from benchmarks.broad import Broad
from benchmarks.corpus import mono_recipe
from benchmarks.world import fit_prior
from edged.features import stored
from edged.model import world
from edged.train.corpus import load_corpus
from edged.train.examples import Clip
from edged.train.extract import Extractor, Recording
from edged.train.fit import fit

MODELS = Path(__file__).parent.parent / "models"
FOLDERS = ("open", "sounds")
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


def relabelled(clips: Sequence[Recording], labels: dict[str, str]) -> list[Recording]:
    return [replace(clip, label=labels[clip.label]) for clip in clips if clip.label in labels]


def starter(clips: Sequence[Clip], placed: Sequence[Clip]) -> bytes:
    recipe = replace(mono_recipe(), name="starter")
    return fit([*clips, *placed], recipe, classifier=Broad(placed=len(placed)))


def credits(data: Path) -> str:
    rows = set()
    for folder in FOLDERS:
        with (data / folder / "manifest.csv").open(newline="") as file:
            for row in csv.DictReader(file):
                label, part = TRAINS.get(row["label"], "prior only"), row.get("change", "")
                rows.add(f"| {label} | {row['credit']} | {row['licence']} | {part} |\n")
    return "".join(sorted(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, recipe = parser.parse_args().data, mono_recipe()
    if recipe.absent:
        parser.error("install the backbone first: edged backbone install")
    extractor = Extractor.for_recipe(recipe)
    scenes, sounds = (load_corpus(data / folder, extractor).clips for folder in FOLDERS)
    (MODELS / world.FILE).write_bytes(stored.encode(fit_prior(scenes + sounds, recipe.plugins)))
    world.priors.cache_clear()
    clips = relabelled(scenes, TRAINS)
    placed = list(surroundings.scenes(clips, extractor))
    (MODELS / "starter.onnx").write_bytes(starter(clips, placed))
    card, header = (
        MODELS / "starter.md",
        "| Label | Recording | Licence | Part used |\n|---|---|---|---|\n",
    )
    card.write_text(card.read_text().partition(header)[0] + header + credits(data))


if __name__ == "__main__":
    main()
