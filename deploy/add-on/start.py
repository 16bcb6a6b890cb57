"""Start edged as a Home Assistant add-on, with its options and the Supervisor's broker.

The options become `EDGED_` variables. Every other key can be set in /config/edged.toml.
"""

import argparse
import json
import os
import pwd
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import Any

from edged.base.toml import read_toml
from edged.errors import EdgedError

INGRESS_PORT = 8099
SUPERVISOR_ADDRESS = "172.30.32.2"
TIMEOUT_SECONDS = 30


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def broker_settings(supervisor: str, token: str) -> dict[str, str]:
    """Empty if no add-on provides a broker."""
    headers = {"Authorization": f"Bearer {token}"}
    request = urllib.request.Request(f"{supervisor}/services/mqtt", headers=headers)
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
            service = json.load(reply)["data"]
    except OSError as error:
        say(
            f"The Supervisor knows of no MQTT broker ({error}), so Home Assistant gets no "
            "entities. Install the Mosquitto broker add-on, and restart this one."
        )
        return {}
    scheme = "mqtts" if service.get("ssl") else "mqtt"
    return {
        "MQTT__URL": f"{scheme}://{service['host']}:{service['port']}",
        "MQTT__USERNAME": service.get("username") or "",
        "MQTT__PASSWORD": service.get("password") or "",
    }


def option_settings(options: dict[str, Any], ingress_from: str, port: int) -> dict[str, str]:
    """An option that is not set leaves its key to the config file."""
    chosen = {
        "NAME": options.get("name"),
        "INPUT__SOURCE": options.get("source"),
        "MQTT__REMOTE_CONTROL": options.get("remote_control") and "true",
    }
    page = {"WEB__HOST": "0.0.0.0", "WEB__PORT": str(port), "WEB__INGRESS_FROM": ingress_from}
    return {key: value for key, value in chosen.items() if value} | page


def become(user: str, state_dir: Path) -> None:
    """A restored backup belongs to root, so the whole state folder is handed over."""
    account = pwd.getpwnam(user)
    state_dir.mkdir(mode=0o700, exist_ok=True)
    for path in (state_dir, *state_dir.rglob("*")):
        os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)
    if os.getuid() != account.pw_uid:
        os.initgroups(user, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--options", type=Path, default=Path("/data/options.json"))
    parser.add_argument("--config", type=Path, default=Path("/config/edged.toml"))
    parser.add_argument("--supervisor", default="http://supervisor")
    parser.add_argument("--ingress-from", default=SUPERVISOR_ADDRESS)
    parser.add_argument("--port", type=int, default=INGRESS_PORT)
    parser.add_argument("--user", default="edged")
    args = parser.parse_args()
    options, token = json.loads(args.options.read_text()), os.environ.pop("SUPERVISOR_TOKEN", "")
    os.environ.pop("HASSIO_TOKEN", None)
    settings, own_mqtt = option_settings(options, args.ingress_from, args.port), None
    if args.config.exists():
        settings["CONFIG"] = str(args.config)
        own_mqtt = read_toml(args.config, "config file").get("mqtt")
    if not (isinstance(own_mqtt, dict) and own_mqtt.get("url")):
        settings |= broker_settings(args.supervisor, token)
    become(args.user, Path(os.environ["EDGED_STATE_DIR"]))
    if options.get("download_backbone") and subprocess.run(["edged", "backbone"]).returncode:
        subprocess.run(["edged", "backbone", "install"])  # edged also works if this fails
    variables = {f"EDGED_{key}": value for key, value in settings.items()}
    os.execvpe("edged-start", ["edged-start", "run"], os.environ | variables)


if __name__ == "__main__":
    try:
        main()
    except EdgedError as error:
        sys.exit(f"edged: {error}")
