import re
from pathlib import Path

import pytest

from saar_router import api

REPO = Path(__file__).parents[2]


def test_the_manuals_example_runs(monkeypatch, capsys):
    page = (REPO / "docs" / "architecture.md").read_text(encoding="utf-8")
    monkeypatch.chdir(REPO)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "large new_session\n"


def test_a_bad_manifest_is_named(tmp_path):
    with pytest.raises(api.ConfigurationError, match="missing"):
        api.read_manifests([tmp_path / "missing.yaml"])
