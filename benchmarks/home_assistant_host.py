"""A real Home Assistant, run by `benchmarks.home_assistant` with Home Assistant's own Python.

Each line of input is a JSON list, empty or `[domain, service, data]` for a service to call. The
reply is a line with every entity. Warnings go to standard error.
"""

import asyncio
import json
import logging
import sys
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.setup import async_setup_component


async def start(folder: Path, port: int) -> core.HomeAssistant:
    (folder / "configuration.yaml").touch()
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    await async_setup_component(hass, "homeassistant", {})
    if hass.config_entries.async_entries("mqtt"):
        await async_setup_component(hass, "mqtt", {})
    else:
        flows = hass.config_entries.flow
        form = await flows.async_init("mqtt", context={"source": "user"})
        plain = {"set_ca_cert": "off", "set_client_cert": False}
        broker = {"broker": "127.0.0.1", "port": port, "other_settings": plain}
        await flows.async_configure(form["flow_id"], broker)
    await hass.async_start()
    return hass


async def serve(folder: Path, port: int) -> None:
    hass = await start(folder, port)
    while line := await asyncio.to_thread(sys.stdin.readline):
        if call := json.loads(line):
            await hass.services.async_call(*call, blocking=True)
        states = {s.entity_id: {**s.attributes, "state": s.state} for s in hass.states.async_all()}
        print(json.dumps(states, default=str), flush=True)
    await hass.async_stop()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(serve(Path(sys.argv[1]), int(sys.argv[2])))
