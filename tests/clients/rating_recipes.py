"""The recipes for rating sessions, with real Claude Code. `make test-clients` runs this."""

import pytest

from tests.clients.programs import KEY, ClaudeCode
from tests.support.recipes import recipes
from tests.support.router import SAAR
from tests.support.solver.pools import pools_of, restless
from tests.support.solver.server import solving


@pytest.fixture
def router(new_router, tmp_path):
    (tmp_path / "keys").write_text(f"developer:{KEY}\n")
    with solving("only", "messages") as solver:
        manifests = [*pools_of([solver], contextLength=200_000), restless("main", [solver])]
        yield new_router(manifests, "--api-keys-file", tmp_path / "keys")


def outcomes(router):
    rows = router.http.get("/v1/outcomes", headers={"x-api-key": KEY}).json()["data"]
    return [(row["decision"], row["sessions"], row["rated"], row["success_rate"]) for row in rows]


def make_tests(claude, command):
    (claude.project / "Makefile").write_text(f"test:\n\t{command}\n")


def test_the_hook_rates_the_session_after_each_answer(router, tmp_path):
    claude, (_, settings, script, _) = ClaudeCode(router.url, tmp_path), recipes(router.url)
    (claude.project / ".claude").mkdir()
    (claude.project / ".claude" / "settings.json").write_text(settings)
    (claude.project / ".claude" / "rate.sh").write_text(script)

    make_tests(claude, "false")
    claude.run("Work out: 1 + 1")
    assert outcomes(router) == [("main", 1, 1, 0)]

    make_tests(claude, "true")
    claude.run("Work out: 2 + 2", resume=True)
    assert outcomes(router) == [("main", 1, 1, 1)]


def test_the_ci_step_rates_the_session_by_the_tests(router, tmp_path):
    claude = ClaudeCode(router.url, tmp_path)
    make_tests(claude, "true")
    claude._run(
        *("sh", "-ec", f'PATH="$PATH:{SAAR.parent}"\n{claude.setup}{recipes(router.url)[0]}'),
        may_fail=False,
        TASK="Work out: 1 + 1",
        SAAR_URL=router.url,
        SAAR_API_KEY=KEY,
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        DISABLE_AUTOUPDATER="1",
    )

    assert outcomes(router) == [("main", 1, 1, 1)]
