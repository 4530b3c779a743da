"""`live --prometheus` and a real Prometheus, both on ports of the loopback address that the kernel picks."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from http.client import HTTPConnection
from urllib.parse import urlencode

from support import ROOT, TOOL

RULES = ROOT / "examples/prometheus_alerts.yml"


def program(name):
    path = shutil.which(name, path=f"{ROOT}/build/prometheus/usr/bin:{os.environ['PATH']}")
    assert path, f"{name} is missing: `make build/prometheus/installed` fetches it"
    return path


def eventually(question):
    """The first answer that is true."""
    deadline = time.monotonic() + 60
    while not (answer := question()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return answer


def ask(host, port, path, method="GET"):
    connection = HTTPConnection(host, port, timeout=120)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


class Exporter:
    def __init__(self, traces, address="0"):
        command = [TOOL, "live", "--prometheus", address, "--interval", "0.1", traces]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        self.host, port = re.search(r"http://(.*):(\d+)/metrics", self.process.stderr.readline()).groups()
        self.port = int(port)

    def ask(self, path="/metrics", method="GET"):
        return ask(self.host, self.port, path, method)

    def wait_for(self, pattern):
        """The first page that has such a line. promtool must find no fault in it."""
        page = eventually(lambda: re.search(pattern, self.ask()[1], re.MULTILINE)).string
        check = [program("promtool"), "check", "metrics"]
        result = subprocess.run(check, input=page, capture_output=True, text=True)
        assert (result.returncode, result.stdout + result.stderr) == (0, "")
        series = [line.rpartition(" ")[0] for line in page.splitlines() if not line.startswith("#")]
        assert len(series) == len(set(series))
        return page

    def close(self):
        self.process.kill()
        self.process.communicate()


class Prometheus:
    def __init__(self, folder, exporter):
        target = {"job_name": "train", "static_configs": [{"targets": [f"127.0.0.1:{exporter.port}"]}]}
        every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        settings = folder / "prometheus.yml"
        settings.write_text(
            json.dumps({"global": every, "rule_files": [str(RULES)], "scrape_configs": [target]})
        )
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        flags = [f"--config.file={settings}", f"--storage.tsdb.path={folder}/data"]
        log = folder / "prometheus.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [program("prometheus"), *flags, f"--web.listen-address=127.0.0.1:{self.port}"], stderr=output
            )
        eventually(lambda: "ready to receive" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def api(self, name, **parameters):
        status, text = ask("127.0.0.1", self.port, f"/api/v1/{name}?{urlencode(parameters)}")
        assert status == 200, text
        return json.loads(text)["data"]

    def values(self, query):
        return [float(series["value"][1]) for series in self.api("query", query=query)["result"]]

    def firing(self):
        alerts = self.api("alerts")["alerts"]
        return {alert["labels"]["alertname"]: alert for alert in alerts if alert["state"] == "firing"}

    def close(self):
        self.process.kill()
        self.process.wait()
