"""The list of unnamed scenes, and what the user can do with it."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from edged.analysers.scene.decision import judge
from edged.base.labels import RESERVED
from edged.errors import EdgedError, UsageError
from edged.features.registry import PluginRecord
from edged.model.store import STARTER, ModelStore
from edged.teach import commands, describe
from edged.teach.library import Library, Unconfirmed
from edged.teach.memory import give_back_memory
from edged.teach.moment import Moment, Syllabus
from edged.teach.notices import Action, Notices
from edged.teach.settings import UnnamedSettings
from edged.teach.store import Store
from edged.teach.unnamed import summaries
from edged.teach.unnamed.finder import Found, find, worth_naming
from edged.teach.unnamed.numbers import Numbers
from edged.teach.unnamed.sampler import Sampler
from edged.teach.unnamed.summaries import Summaries
from edged.teach.unnamed.taking import take_span, take_visits

FOLDER = "unnamed"
MAX_LISTED = 20
_SPANS_LISTED = 200
_GROWTH_TO_REGROUP = 0.02
_DAY_SECONDS = 86_400


class UnnamedScenes:
    """Grouping is done when someone asks for the list, so it costs nothing in between."""

    def __init__(
        self, state_dir: Path, store: Store, models: ModelStore, library: Library, notices: Notices
    ) -> None:
        self._store, self._models, self._library, self._notices = store, models, library, notices
        self._settings = UnnamedSettings()
        self._summaries = Summaries(state_dir / FOLDER)
        self._numbers = Numbers(state_dir / FOLDER)
        self._sampler = Sampler()
        self._found: dict[int, Found] | None = None
        self._added_when_found = 0
        self._now = self._found_at = time.time()
        self._records: dict[str, PluginRecord] = {}

    def configure(self, settings: UnnamedSettings, syllabus: Syllabus) -> None:
        self._settings, self._records = settings, syllabus.records
        if not settings.enabled:
            self.close()
        self._prune()

    def hear(self, moment: Moment, syllabus: Syllabus) -> None:
        if not self._settings.enabled:
            return
        self._now = moment.at
        summary = self._sampler.hear(moment, syllabus, self._starter_runs())
        if summary is None:
            return
        self._summaries.add(summary, syllabus.records, syllabus.window_seconds)
        if self._summaries.is_fresh_batch:
            self._prune()
            # A dismissed scene is known by its summaries, so it must be found again as they age.
            if self._numbers.any_dismissed and self._now - self._found_at > _DAY_SECONDS:
                self._regroup()

    def gap(self) -> None:
        self._sampler.interrupt()

    def close(self) -> None:
        self._sampler.interrupt()
        self._summaries.flush()

    def listing(self, _: commands.Nothing) -> dict[str, Any]:
        self._prune()
        if self._settings.enabled and self._is_stale():
            self._regroup()
        oldest = self._summaries.oldest()
        return {
            "enabled": self._settings.enabled,
            "days": self._settings.days,
            "used_bytes": self._summaries.used_bytes(),
            "max_bytes": summaries.MAX_BYTES,
            "oldest": None if oldest is None else _time(oldest),
            "note": self._note(),
            "scenes": [_entry(number, found) for number, found in self._listed().items()],
        }

    def name(self, request: commands.Name) -> None:
        found, label = self._get(request.scene), self._library.label_for(request.label, "scene")
        if not request.merge and label in self._store.index.seconds():
            raise Unconfirmed(
                f'"{label}" exists already. Merge {_title(request.scene)} into it? '
                "You can undo this."
            )
        taken = take_visits(self._summaries, found, label)
        examples = self._library.keep(taken, f'naming {_title(request.scene)} "{label}"')
        self._numbers.mark_named(request.scene, examples[0].id)

    def dismiss(self, request: commands.Dismiss) -> None:
        self._get(request.scene)
        self._numbers.toggle_dismissed(request.scene)
        title = _title(request.scene)
        self._notices.did(Action(what=f"dismissing {title}", dismissed=request.scene))
        self._notices.tell(f"Dismissed {title}. It stays off the list when it is heard again.")

    def undo_dismissal(self, number: int) -> None:
        self._numbers.toggle_dismissed(number)

    def label_span(self, request: commands.LabelSpan) -> None:
        label = self._library.label_for(request.label, "scene")
        if not self._settings.enabled:
            raise EdgedError("past sound cannot be labelled, as unnamed scenes are turned off.")
        taken = take_span(
            self._summaries, request.start.timestamp(), request.end.timestamp(), label
        )
        self._library.keep([taken], f'labelling a span "{label}"')

    def erase(self, _: commands.Nothing) -> None:
        self._sampler.interrupt()
        self._summaries.erase()
        self._numbers, self._found = Numbers(self._summaries.folder), None
        if self._notices.action and self._notices.action.dismissed is not None:
            self._notices.did(None)
        self._notices.tell("Erased the summaries of the last days, and the unnamed scenes.")

    def _is_stale(self) -> bool:
        if self._found is None or time.time() - self._found_at > _DAY_SECONDS:
            return True
        known = sum(len(found.keys) for found in self._found.values())
        return self._summaries.unnamed_added - self._added_when_found > _GROWTH_TO_REGROUP * known

    def _regroup(self) -> None:
        groups = worth_naming(find(self._summaries))
        self._found = dict(zip(self._numbers.match([g.keys for g in groups]), groups, strict=True))
        self._added_when_found = self._summaries.unnamed_added
        self._found_at = max(self._now, time.time())
        give_back_memory()

    def _listed(self) -> dict[int, Found]:
        """A named scene comes back if its naming is undone, but not if it is forgotten."""
        if not self._settings.enabled:
            return {}
        undone = {e.id for e in self._store.index.examples if e.state == "undone"}
        waiting = [
            (number, found)
            for number, found in (self._found or {}).items()
            if self._numbers.is_open(number, undone) and not self._has_a_label_by_now(found)
        ]
        return dict(waiting[:MAX_LISTED])

    def _get(self, number: int) -> Found:
        if self._found is None and self._settings.enabled:
            self._regroup()
        if found := self._listed().get(number):
            return found
        raise UsageError(f"{_title(number)} is not on the list.")

    def _has_a_label_by_now(self, found: Found) -> bool:
        model = self._models.current.model
        if self._starter_runs() or model.info.per_frame:
            return False
        if any(self._records.get(name, own) != own for name, own in model.info.plugins.items()):
            return False
        named = sum(judge(model, window).scene not in RESERVED for window in found.windows)
        return 2 * named > len(found.windows)

    def _starter_runs(self) -> bool:
        """Its broad labels are not the user's names for their own scenes."""
        running = self._models.current
        return (running.origin, running.model.name) == ("configured", STARTER)

    def _note(self) -> str | None:
        if not self._settings.enabled:
            return "Unnamed scenes are turned off."
        if self._sampler.starved:
            return "No summaries are kept, as the model's features are not the default recipe's."
        return None

    def _prune(self) -> None:
        self._summaries.prune(max(self._now, time.time()) - self._settings.days * _DAY_SECONDS)


def _title(number: int) -> str:
    return f"Unnamed scene {number}"


def _time(unix: float) -> datetime:
    return datetime.fromtimestamp(round(unix), UTC)


def _entry(number: int, found: Found) -> dict[str, Any]:
    when, sounds = describe.when(found.spans), found.sounds_like()
    summary = f"{describe.duration(found.seconds)}, {when}"
    return {
        "id": number,
        "name": _title(number),
        "seconds": round(found.seconds),
        "visits": len(found.spans),
        "when": when,
        "sounds_like": sounds,
        "summary": f"{summary}; sounds like {' and '.join(sounds)}" if sounds else summary,
        "spans": [(_time(start), _time(end)) for start, end in found.spans[-_SPANS_LISTED:]],
    }
