"""Every change to the examples: keep, rename, forget, restore and undo."""

from collections.abc import Sequence

from msgspec.structs import replace

from edged.analysers.sounds.names import LOUD
from edged.base.labels import clean_label, label_key
from edged.errors import EdgedError, UsageError, did_you_mean
from edged.model.store import ModelStore
from edged.teach import commands
from edged.teach.coach import Coach
from edged.teach.example import Example, Kind
from edged.teach.lesson import Taken
from edged.teach.notices import Action, Facts, Notices, quoted
from edged.teach.store import READY_SECONDS, Store


class Unconfirmed(Exception):
    """Nothing was changed, because the user has to answer this question first."""


class Library:
    def __init__(self, store: Store, models: ModelStore, notices: Notices, coach: Coach) -> None:
        self._store, self._models, self._notices, self._coach = store, models, notices, coach

    def label_for(self, text: str, kind: Kind) -> str:
        """A twin of a taught label, such as "Cooking." beside "cooking", is that label."""
        return self._store.index.spelling(_clean(text, kind), kind)

    def keep(self, taken: Sequence[Taken], what: str, *, fault: str | None = None) -> list[Example]:
        """Store the examples of one label as one action. `what` names it for `undo`."""
        label = self._store.index.spelling(taken[0].label, taken[0].kind)
        size = sum(len(one.content) for one in taken)
        self._store.check_limits(label, size, len(taken))
        if len(taken) > 1:  # so that all are kept, or none
            self._store.check_disk(size)
        examples = [self._store.add(label, t.content, t.seconds, t.kind) for t in taken]
        before = [replace(example, state="undone") for example in examples]
        self._notices.did(Action(what=what, examples=_facts(before)))
        seconds = sum(example.seconds for example in examples)
        text = f'Kept {seconds:g} s of "{label}" as {_numbers(examples)}. {taken[0].remark}'.strip()
        if fault:
            text = f"The lesson ended early: {fault}. {text}"
        self._announce(text, taken[0].kind, ok=fault is None)
        return examples

    def rename(self, request: commands.Rename) -> None:
        chosen = self._select(request)
        label = _clean(request.to, chosen[0].kind)
        if any(example.state == "damaged" for example in chosen) and request.example is not None:
            raise EdgedError(f"example {request.example} is damaged, and can only be forgotten.")
        chosen = [example for example in chosen if example.state != "damaged"] or chosen
        index, kind = self._store.index, chosen[0].kind
        others = replace(index, examples=tuple(e for e in index.examples if e not in chosen))
        label = others.spelling(label, kind)
        if all(e.label == label and e.state != "unlabelled" for e in chosen):
            self._notices.tell(f'Nothing was changed: the name is "{label}" already.')
            return
        merges = label in others.seconds(kind)
        if merges and not request.merge:
            raise Unconfirmed(
                f'"{label}" exists already. Merge {_count(chosen)} into it? You can undo this.'
            )
        self._store.change([_relabelled(example, label) for example in chosen])
        what = f'{"merging" if merges else "renaming"} "{chosen[0].label}" '
        what += f'{"into" if merges else "to"} "{label}"'
        self._notices.did(Action(what=what, examples=_facts(chosen)))
        done = f"Merged {_count(chosen)} into" if merges else f"Renamed {_count(chosen)} to"
        self._announce(f'{done} "{label}".', kind)

    def forget(self, request: commands.Selection) -> None:
        chosen = self._select(request)
        self._store.forget(chosen)
        self._notices.did(None)
        self._notices.tell(f"Forgot {_count(chosen)}.{self._still_needed(chosen[0].kind)}")
        with self._notices.reporting():
            self._coach.forgot()

    def restore(self, request: commands.Restore) -> None:
        [example] = self._select(commands.Selection(example=request.example))
        if example.state != "undone":
            raise UsageError(f"example {example.id} was not undone, so it cannot be restored.")
        label = self._store.index.spelling(example.label, example.kind)
        self._store.change([replace(example, label=label, state="active")])
        self._notices.did(
            Action(what=f"restoring example {example.id}", examples=_facts([example]))
        )
        self._announce(f"Restored {_count([example])}.", example.kind)

    def adopt(self, _: commands.Nothing) -> None:
        taught = self._models.taught
        if taught.model is None:
            raise EdgedError("there is no taught model to adopt. Teach two scenes first.")
        if self._models.current.origin == "taught":
            self._notices.tell(f"{taught.model.name} is in use already.")
            return
        before = taught.record.adoption
        self._coach.adopt(self._models.adoption_needed)
        self._notices.did(Action(what=f"adopting {taught.model.name}", adoption=before))

    def undo(self, request: commands.Undo) -> Action:
        """Reverse the last action, which may itself be an undo. Gives what was reversed."""
        action = self._notices.action
        if action is None:
            final = " What was forgotten cannot come back." if self._notices.action_number else ""
            raise EdgedError(f"there is nothing to undo.{final}")
        if request.action not in (None, self._notices.action_number):
            raise EdgedError("something else was done meanwhile, so nothing was undone.")
        earlier = {number: (label, state) for number, label, state in action.examples}
        now = [e for e in self._store.index.examples if e.id in earlier and e.state != "damaged"]
        reverse = replace(action, examples=_facts(now), undone=not action.undone)
        if now:
            self._store.change(
                [replace(e, label=earlier[e.id][0], state=earlier[e.id][1]) for e in now]
            )
        text = f"{'Redid' if action.undone else 'Undid'} {action.what}."
        if aside := [e for e in now if e.state == "active" and earlier[e.id][1] == "undone"]:
            text += f" Set {_numbers(aside)} aside, to be restored or forgotten."
        self._announce(text, None)
        if action.adoption:
            reverse = replace(reverse, adoption=self._models.taught.record.adoption)
            self._coach.adopt(action.adoption)
        self._notices.did(reverse)
        return action

    def report_on_opening(self) -> None:
        """Tell what was found wrong with the store, and what became of it."""
        store, index = self._store, self._store.index
        if store.rebuilt:
            self._notices.tell(
                "The index of the examples was lost, damaged or out of date, and was rebuilt "
                f"from their files. All {len(index.examples)} are kept."
            )
        if store.missing:
            self._notices.tell(f"No file is left of {_numbers(store.missing)}.", ok=False)

    @property
    def problem(self) -> str | None:
        ways_out = {
            "damaged": "Damaged, and left out of training: {}. Restore from a copy, or forget.",
            "unlabelled": "The label was lost with the index: {}. Rename or forget.",
        }
        faults = [
            text.format(_numbers(found))
            for state, text in ways_out.items()
            if (found := [e for e in self._store.index.examples if e.state == state])
        ]
        by_key: dict[str, list[str]] = {}
        for label in self._store.index.seconds():
            by_key.setdefault(label_key(label), []).append(label)
        faults += [
            f"The labels {quoted(twins)} are twins. Rename one to the other to merge them."
            for twins in by_key.values()
            if len(twins) > 1
        ]
        return " ".join(faults) or None

    def selects(self, request: commands.Selection) -> bool:
        key = label_key(request.label or "")
        return any(label_key(example.label) == key for example in self._store.index.examples)

    def _select(self, request: commands.Selection) -> list[Example]:
        examples = self._store.index.examples
        if request.label is None:
            if chosen := [example for example in examples if example.id == request.example]:
                return chosen
            raise UsageError(f"no example {request.example} has been taught.")
        label = request.label[:1000]
        examples = tuple(e for e in examples if request.sound in (None, e.kind == "sound"))
        chosen = [e for e in examples if e.label == label] or [
            e for e in examples if label_key(e.label) == label_key(label)
        ]
        if not chosen:
            hint = did_you_mean(label, {example.label for example in examples})
            raise UsageError(f'no label "{label[:100]}" has been taught.{hint}')
        if len({example.kind for example in chosen}) > 1:
            raise UsageError(f'"{label}" is both a scene and a sound. Say which one you mean.')
        return chosen

    def _announce(self, text: str, kind: Kind | None, *, ok: bool = True) -> None:
        """Tell of a change and of what is still missing, then act on it."""
        self._notices.tell(text + self._still_needed(kind), ok=ok)
        with self._notices.reporting():
            self._coach.follow()

    def _still_needed(self, kind: Kind | None) -> str:
        if kind != "scene":
            return ""
        index = self._store.index
        short = {label: s for label, s in index.seconds().items() if s < READY_SECONDS}
        text = "".join(f' "{k}" needs {READY_SECONDS - s:g} s more.' for k, s in short.items())
        if not index.ready():
            text += f" Training starts once two labels have {READY_SECONDS} s each."
        return text


def _clean(text: str, kind: Kind) -> str:
    label = clean_label(text)
    if kind == "sound" and label_key(label) == LOUD:
        raise UsageError(f'"{LOUD}" is the name of any jump in level. Give the sound another.')
    return label


def _relabelled(example: Example, label: str) -> Example:
    state = "active" if example.state == "unlabelled" else example.state
    return replace(example, label=label, state=state)


def _facts(examples: Sequence[Example]) -> tuple[Facts, ...]:
    return tuple((example.id, example.label, example.state) for example in examples)


def _numbers(examples: Sequence[Example]) -> str:
    numbers = ", ".join(str(example.id) for example in examples)
    return f"example {numbers}" if len(examples) == 1 else f"examples {numbers}"


def _count(examples: Sequence[Example]) -> str:
    first = examples[0]
    which = f"example {first.id}" if len(examples) == 1 else f"{len(examples)} examples"
    return f'{which} of "{first.label}"'
