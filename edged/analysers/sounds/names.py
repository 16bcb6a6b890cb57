"""The names that can be listened for, and the AudioSet classes behind each."""

from edged.errors import UsageError, did_you_mean
from edged.model.backbone.layout import class_names

LOUD = "loud"

CLASSES = {
    "speech": ("Speech",),
    "music": ("Music",),
    "dog": ("Dog", "Bark", "Bow-wow", "Yip"),
    "cat": ("Cat", "Meow", "Caterwaul"),
    "baby_cry": ("Baby cry, infant cry", "Crying, sobbing"),
    "alarm": ("Smoke detector, smoke alarm", "Fire alarm", "Alarm clock", "Alarm", "Beep, bleep"),
    "doorbell": ("Doorbell", "Ding-dong"),
    "knock": ("Knock",),
    "glass": ("Shatter", "Breaking", "Glass"),
    "cough": ("Cough", "Throat clearing"),
    "laughter": ("Laughter", "Giggle", "Snicker", "Belly laugh", "Chuckle, chortle"),
    "running_water": ("Water tap, faucet", "Sink (filling or washing)"),
    "frying": ("Frying (food)", "Sizzle"),
    "vacuum": ("Vacuum cleaner",),
    "siren": (
        "Siren",
        "Police car (siren)",
        "Ambulance (siren)",
        "Fire engine, fire truck (siren)",
    ),
}

_ROOSTER = ("Chicken, rooster", "Crowing, cock-a-doodle-doo", "Fowl")
RIVAL_VOICES = {
    "dog": (*_ROOSTER, "Cough", "Sneeze"),
    "cat": (*_ROOSTER, "Baby cry, infant cry"),
    "baby_cry": _ROOSTER,
    "cough": ("Baby cry, infant cry",),
    "laughter": ("Baby cry, infant cry",),
}
"""Voices that are mistaken for a sound. One that scores higher all but rules the sound out."""

NEAR_RIVALS = {
    "baby_cry": ("Cat",),
    "glass": ("Dishes, pots, and pans", "Cutlery, silverware"),
    "running_water": ("Rain", "Ocean"),
    "frying": ("Rain", "Fire", "Water tap, faucet", "Sneeze"),
    "siren": ("Chainsaw", "Baby cry, infant cry"),
}
"""These score high on the true sound too, so they count against it only when well ahead."""

STEADY_SOUNDS = ("running_water", "frying", "vacuum")
"""These are noises, like rain or a fan. They count only where they add to the background."""

LASTING_SOUNDS = (*STEADY_SOUNDS, "music", "siren")
"""These go on for a while, so a weak stretch is more likely than an end."""

DEFAULT_SOUNDS = (*CLASSES, LOUD)


def known_name(text: str) -> str:
    """One of our names or an AudioSet class, spelt as it is published. Case may differ."""
    names = (*DEFAULT_SOUNDS, *class_names())
    if text in names:
        return text
    for name in names:
        if name.casefold() == text.strip().casefold():
            return name
    # Many classes are lists of synonyms, such as "Vehicle horn, car horn, honking".
    longer = [name for name in names if text.casefold() in name.casefold().split(", ")]
    hint = f' Did you mean "{longer[0]}"?' if longer else did_you_mean(text[:100], names)
    raise UsageError(
        f'"{text[:100]}" is neither one of edged\'s sounds nor an AudioSet class.{hint} '
        "`edged backbone sounds` lists them."
    )
