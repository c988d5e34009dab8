"""A real Prometheus that scrapes routers."""

from contextlib import contextmanager

import httpx
import yaml

from demo.processes import free_port, running
from tests.support.conda import conda_bin


class Prometheus:
    def __init__(self, http):
        self._http = http

    def _get(self, path, **query):
        answer = self._http.get(path, params=query).json()
        assert answer["status"] == "success", (query, answer)
        return answer["data"]

    def values(self, query):
        return [float(found["value"][1]) for found in self._get("query", query=query)["result"]]

    def alerts(self):
        """Those whose condition holds, whether or not for long enough to fire."""
        return {alert["labels"]["alertname"]: alert for alert in self._get("alerts")["alerts"]}


@contextmanager
def prometheus(folder, routers, rules):
    """`routers` has pairs of a value for the label `namespace` and a router."""
    targets = [
        {"targets": [router.url.removeprefix("http://")], "labels": {"namespace": namespace}}
        for namespace, router in routers
    ]
    configuration = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "saar", "static_configs": targets}],
    }
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(configuration))
    address = f"127.0.0.1:{free_port()}"
    command = [
        conda_bin("prometheus", "prometheus ==2.34.0") / "prometheus",
        f"--config.file={folder / 'prometheus.yaml'}",
        f"--storage.tsdb.path={folder / 'samples'}",
        f"--web.listen-address={address}",
    ]
    with (
        running(command, f"http://{address}/-/ready", folder / "prometheus.log"),
        httpx.Client(base_url=f"http://{address}/api/v1/", timeout=60, trust_env=False) as http,
    ):
        yield Prometheus(http)
