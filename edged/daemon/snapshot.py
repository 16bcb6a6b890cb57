"""A station's `health` and `status`, put together from its parts. Safe on any thread."""

from edged import __version__
from edged.base.messages import BrokerHealth, Health, Status
from edged.daemon.equipment import Equipment


def status_of(parts: Equipment) -> Status:
    reporter = parts.reporter
    return Status(
        name=parts.config.name,
        version=__version__,
        inputs=parts.shared.names(),
        labels=reporter.vocabulary.labels,
        page=parts.shared.page_url(),
        state=reporter.state,
        sounds=reporter.sounds,
        levels=reporter.levels,
        health=health_of(parts),
    )


def health_of(parts: Equipment) -> Health:
    condition, delivery = parts.condition, parts.outputs.delivery()
    running = parts.hearing.setup.scene.running
    problems = (
        *condition.problems(),
        parts.reload_problem,
        *parts.shared.problems(),
        *(delivery.problems if delivery else ()),
        parts.models.problem,
        parts.teacher.problem,
        parts.calibration.problem,
    )
    notes = (
        *condition.notes,
        *parts.hearing.notes,
        parts.calibration.note,
        *(delivery.notes if delivery else ()),
    )
    return Health(
        time=parts.clock.iso(parts.clock.now()),
        ok=not any(problems),
        problems=tuple(filter(None, problems)),
        notes=tuple(filter(None, notes)),
        input=condition.input,
        plugins=condition.plugins,
        plugin_errors=condition.plugin_errors,
        dropped_seconds=round(condition.dropped_seconds, 1),
        broker=BrokerHealth(delivery.broker, delivery.connected) if delivery else None,
        backlog=delivery.backlog if delivery else 0,
        dropped_events=delivery.dropped_events if delivery else 0,
        **parts.shared.process.figures()._asdict(),
        version=__version__,
        model=running.model.name,
        model_digest=running.model.digest,
        model_origin=running.origin,
        location=parts.config.fleet.location,
        teaching=parts.teacher.status,
    )
