"""A real Prometheus on loopback, which scrapes each second and keeps exemplars."""

import json
import re
import subprocess
import urllib.error
import urllib.request
from urllib.parse import urlencode

from tests.support.programs import program
from tests.support.waiting import eventually, free_port

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Prometheus:
    """A context manager. `targets` maps each URL to its labels."""

    def __init__(self, directory, targets, rules):
        static = [
            {"targets": [url.removeprefix("http://")], "labels": labels}
            for url, labels in targets.items()
        ]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "2s"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "ca-profiler", "static_configs": static}],
        }
        directory.mkdir(exist_ok=True)
        (directory / "prometheus.yml").write_text(json.dumps(config))
        self._directory, self._targets = directory, len(targets)

    def __enter__(self):
        self._address = f"127.0.0.1:{free_port()}"
        flags = [f"--web.listen-address={self._address}", "--enable-feature=exemplar-storage"]
        self._process = subprocess.Popen(
            [program("prometheus"), "--log.level=warn", *flags], cwd=self._directory
        )
        try:
            eventually(lambda: len(self.get("query", query="up == 1")["result"]) == self._targets)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def get(self, path, **parameters):
        url = f"http://{self._address}/api/v1/{path}?{urlencode(parameters)}"
        try:
            with _DIRECT.open(url, timeout=60) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{parameters}: {error.read().decode()}") from None

    def label_values(self, query):
        """Answers a variable's `label_values(selector, label)` as Grafana does."""
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
        return self.get(f"label/{label}/values", **{"match[]": selector})
