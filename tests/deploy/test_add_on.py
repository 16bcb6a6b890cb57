"""The add-on's start script and the container's, with a mock Supervisor and a real daemon."""

import getpass
import http.client
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil
import pytest
import yaml

from edged import __version__
from edged.base.folders import default_name
from edged.demo.scenes import generate, write_wav
from tests.rigs.broker import free_port, wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
TOKEN, PASSWORD = "supervisor-token", "p@ss #word"
INGRESS_FROM = "127.0.0.2"


@pytest.fixture
def add_on(tmp_path):
    """Starts the add-on beside a Supervisor that offers `service`. Gives the process and port."""

    def start(service, config="", **options):
        class Supervisor(BaseHTTPRequestHandler):
            def do_GET(self):
                asked = self.path, self.headers["Authorization"]
                found = service and asked == ("/services/mqtt", f"Bearer {TOKEN}")
                self.send_response(200 if found else 400)
                self.end_headers()
                self.wfile.write(json.dumps({"result": "ok", "data": service}).encode())

        server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Supervisor))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        write_wav(tmp_path / "rain.wav", generate("rain", 120))
        (tmp_path / "options.json").write_text(json.dumps(options))
        (tmp_path / "edged.toml").write_text(f'input.source = "rain.wav"\n{config}')
        (tmp_path / "edged-start").unlink(missing_ok=True)
        (tmp_path / "edged-start").symlink_to(DEPLOY / "container/start")
        port = free_port()
        command = [sys.executable, DEPLOY / "add-on/start.py", f"--user={getpass.getuser()}"]
        command += [f"--options={tmp_path}/options.json", f"--config={tmp_path}/edged.toml"]
        command += [f"--supervisor=http://127.0.0.1:{server.server_port}"]
        command += [f"--ingress-from={INGRESS_FROM}", f"--port={port}"]
        environment = {
            "PATH": f"{tmp_path}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "SUPERVISOR_TOKEN": TOKEN,
            "EDGED_STATE_DIR": str(tmp_path / "state"),
        }
        log = stack.enter_context((tmp_path / "log").open("w"))
        process = subprocess.Popen(command, env=os.environ | environment, stderr=log)
        stack.enter_context(process)
        stack.callback(process.kill)
        wait_until(lambda: "page" in (tmp_path / "log").read_text(), 90)
        return process, port

    with ExitStack() as stack:
        yield start


def get(port, source):
    link = http.client.HTTPConnection("127.0.0.1", port, timeout=60, source_address=(source, 0))
    with closing(link):
        link.request("GET", "/api/state", headers={"Host": "homeassistant.local:8123"})
        return link.getresponse().status


def test_it_finds_the_broker_and_shows_the_page_to_the_supervisor_alone(
    add_on, make_broker, tmp_path
):
    broker = make_broker(users={"addons": PASSWORD}).start()
    login = {"username": "addons", "password": PASSWORD}
    service = {"host": "127.0.0.1", "port": broker.port, "ssl": False, **login}
    process, port = add_on(service, name="kitchen")
    wait_until(lambda: "connected to the broker" in (tmp_path / "log").read_text(), 90)
    assert '"kitchen" listens' in (tmp_path / "log").read_text()
    assert (get(port, INGRESS_FROM), get(port, "127.0.0.1")) == (200, 403)
    daemon = psutil.Process(process.pid)
    assert TOKEN not in daemon.environ().values()
    assert PASSWORD not in " ".join(daemon.cmdline()) + (tmp_path / "log").read_text()


def test_with_no_broker_it_says_so_and_keeps_its_name(add_on, tmp_path):
    process, _ = add_on(None)
    assert "Install the Mosquitto broker add-on" in (tmp_path / "log").read_text()
    name = default_name(tmp_path / "state")
    assert re.fullmatch("edged-[0-9a-f]{8}", name)
    process.terminate()
    assert process.wait(60) == 0
    add_on(None)
    assert f'"{name}' in (tmp_path / "log").read_text()


def test_the_assembled_folder_holds_all_that_its_dockerfile_copies(tmp_path):
    for _ in ("install", "upgrade"):
        subprocess.run([DEPLOY / "add-on/assemble", tmp_path], check=True)
    copies = re.findall(r"^COPY (?!--from)(.*) \S+$", (tmp_path / "Dockerfile").read_text(), re.M)
    sources = " ".join(copies).split()
    assert "start.py" in sources
    assert [source for source in sources if not (tmp_path / source).exists()] == []
    config = yaml.safe_load((tmp_path / "config.yaml").read_text())
    words = yaml.safe_load((tmp_path / "translations/en.yaml").read_text())["configuration"]
    assert config["version"] == __version__
    assert words.keys() == config["schema"].keys()
    assert config["options"].keys() == {k for k, v in config["schema"].items() if "?" not in v}


def test_assembling_into_someone_s_files_is_refused(tmp_path):
    (tmp_path / "models").mkdir()
    assert subprocess.run([DEPLOY / "add-on/assemble", tmp_path]).returncode == 2
    assert [path.name for path in tmp_path.iterdir()] == ["models"]
