import json

from tests.rigs.broker import wait_until


def test_a_real_daemon_swaps_models_without_a_gap(broker, fleet, daemon, key_folder):
    subscriber = broker.subscribe("edged/hall/#")
    table = f"public_key_file = '{key_folder}/fleet.pub'\nlocation = {{ room = 'Hall' }}"
    run = daemon("--broker", broker.url, config=f"name = 'hall'\n[fleet]\n{table}")
    run.play("rain")
    run.wait_for_scene("rain")
    fleet("publish", "v1")

    def reports_the_new_model():
        run.play("rain", 4)
        return [h for h in subscriber.json("health") if h["model_origin"] == "fleet"]

    digest = wait_until(reports_the_new_model)[0]["model_digest"]
    (status,) = json.loads(fleet("status", "--json", status=None))
    assert (status["model_digest"], status["location"]) == (digest, {"room": "Hall"})
    assert subscriber.texts("status") == ["online"]
