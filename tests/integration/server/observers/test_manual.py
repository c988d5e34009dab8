"""docs/reference/metrics.md lists what exists."""

import re

import yaml

from saar_router.server._observers.exposition import FAMILIES
from tests.e2e.harness.cluster import CHART, REPO

PAGE = (REPO / "docs" / "reference" / "metrics.md").read_text()


def test_every_metric_is_listed_with_its_labels():
    rows = re.findall(r"^\| `saar_(\w+?)(?:_total)?` \|(.*?)\|", PAGE, re.MULTILINE)

    listed = {name: re.findall(r"\w+", labels) for name, labels in rows}

    assert listed == {name: family.labels.split() for name, family in FAMILIES.items()}


def test_every_alert_is_listed_with_its_delay():
    rows = re.findall(r"^\| `(Saar\w+)` \|.*\| (\d+) ([mh])\w* \|$", PAGE, re.MULTILINE)
    (group,) = yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())["groups"]

    listed = {name: number + unit for name, number, unit in rows}

    assert listed == {rule["alert"]: rule["for"] for rule in group["rules"]}
