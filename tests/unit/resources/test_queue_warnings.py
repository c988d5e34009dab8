import pytest
import yaml
from typer.testing import CliRunner

from saar_router.cli.main import app
from tests.support.manifests import decision, pool

URL = "http://127.0.0.1:1/v1"


@pytest.mark.parametrize(
    ("spec", "fallback", "warning"),
    [
        ({"queue": {}}, True, None),
        ({"queue": {"maxWaitSeconds": 300}}, True, "Claude Code hangs up after 300 s"),
        ({}, True, "neither queue nor maxConcurrentRequests"),
        ({"maxConcurrentRequests": 1}, False, "no other pool"),
        ({"queue": {"maxWaitSeconds": 5}}, True, "ends the wait sooner"),
    ],
)
def test_validate_warns_of_a_limit_that_cannot_work(tmp_path, spec, fallback, warning):
    refs = {"name": "own", "overflowAfterSeconds": 10}, {"name": "hosted", "fallback": fallback}
    rules = decision("all", *refs, selector={"type": "Static"})
    file = tmp_path / "saar.yaml"
    file.write_text(yaml.safe_dump_all([pool("own", URL, **spec), pool("hosted", URL), rules]))
    result = CliRunner().invoke(app, ["validate", "-f", str(file)])
    assert result.exit_code == 0
    assert warning in result.stderr if warning else not result.stderr
