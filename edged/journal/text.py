"""History for a terminal, in local time."""

from datetime import date, datetime

from edged.base.messages import SoundEvent
from edged.base.text import clock, printable, table
from edged.journal.days import Day, Noise
from edged.journal.history import Gap, Record, SceneSpan

_INDENT = "  "


def describe_day(day: Day) -> str:
    weekday = date.fromisoformat(day.date).strftime("%A")
    heard = f"heard for {clock(day.heard_seconds)} ({_percent(day.heard)} of the day)"
    noise = day.noise
    parts = []
    if day.scenes:
        rows = [["scene", "time", "of the time heard", "of the sound energy" if noise else ""]]
        for scene, seconds in day.scenes.items():
            share = _percent(seconds / day.heard_seconds) if day.heard_seconds else ""
            energy = _percent(noise.energy_by_scene.get(scene, 0.0)) if noise else ""
            rows.append([printable(scene), clock(seconds), share, energy])
        parts.append(table(rows, "<>>>"))
    if day.sounds:
        rows = [["sound", "time", "times", "of the sound energy" if noise else ""]]
        for sound, total in day.sounds.items():
            energy = _percent(noise.energy_by_sound.get(sound, 0.0)) if noise else ""
            rows.append([printable(sound), clock(total.seconds), str(total.count), energy])
        parts.append(table(rows, "<>>>"))
    if noise:
        parts.append(_describe_noise(noise))
    body = "\n".join(_INDENT + line if line else "" for line in "\n\n".join(parts).split("\n"))
    return f"{weekday} {day.date}, {printable(day.input)}: {heard}\n{body}"


def describe_record(record: Record) -> str:
    content = record.content
    if isinstance(content, SceneSpan):
        what = f"scene   {content.scene}, for {clock(content.end - content.start)}"
    elif isinstance(content, Gap):
        what = f"gap     nothing heard, for {clock(content.end - content.start)}"
    elif isinstance(content, SoundEvent):
        what = f"sound   {content.sound}, for {content.seconds:g} s"
    else:
        what = f"levels  LAeq {content.laeq:.1f}, LAFmax {content.lafmax:.1f} {content.unit}"
    return printable(f"{datetime.fromtimestamp(record.start):%F %T}  {record.input}  {what}")


def _describe_noise(noise: Noise) -> str:
    figures = (
        ("LAeq, all day", noise.laeq, noise.heard),
        ("Lday, 07 to 19", noise.lday, noise.heard_day),
        ("Levening, 19 to 23", noise.levening, noise.heard_evening),
        ("Lnight, 23 to 07", noise.lnight, noise.heard_night),
        ("Lden", noise.lden, noise.heard),
    )
    rows: list[tuple[str, ...]] = [("level", noise.unit, "heard")]
    rows += [(name, "-" if db is None else f"{db:.1f}", _percent(of)) for name, db, of in figures]
    lines = [table(rows, "<>>")]
    if noise.clipped:
        lines.append("The input clipped at times, so the true levels are higher.")
    if noise.narrow_band:
        lines.append(
            "The input lacked high frequencies at times, so the true levels may be higher."
        )
    return "\n".join(lines)


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"
