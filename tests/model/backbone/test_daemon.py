"""A running daemon notices an install and a removal when it is reloaded."""

from edged.analysers.sounds.names import DEFAULT_SOUNDS
from edged.cli import main


def test_install_and_remove_under_a_running_daemon(daemon, random_checkpoint):
    run = daemon(model="starter")
    run.play("rain", 12)
    assert list(run.wait_for(lambda status: status["state"])["sounds"]) == ["loud"]

    assert main(["backbone", "install", "--from", str(random_checkpoint)]) == 0
    run.reload()
    run.wait_for(lambda status: tuple(status["sounds"]) == DEFAULT_SOUNDS)
    run.play("rain", 12)
    health = run.wait_for(lambda status: "audioset" in status["health"]["plugins"])["health"]
    assert "backbone" not in str(health["notes"])

    assert main(["backbone", "remove"]) == 0
    run.reload()
    run.wait_for(lambda status: list(status["sounds"]) == ["loud"])
    run.play("rain", 12)
    status = run.wait_for(lambda status: "backbone install" in str(status["health"]["notes"]))
    assert status["health"]["plugin_errors"] == {}
    assert run.wait() == 0
