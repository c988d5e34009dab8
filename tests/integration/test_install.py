"""The package, installed outside the checkout as a user installs it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.agent import Agent
from tests.support.manifests import decision, pool
from tests.support.router import route_of

REPO = Path(__file__).parents[2]

pytestmark = pytest.mark.timeout(900)


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a repository of the files as they are now, and an empty environment."""
    folder = tmp_path_factory.mktemp("install")
    for name in ("router", "operator"):
        shutil.copytree(
            REPO / name, folder / "source" / name, ignore=shutil.ignore_patterns("uplot")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPO / name, folder / "source")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Source"]):
        run("git", *step, cwd=folder / "source")
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    return folder


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_it_routes_a_request(folder, form, new_backend, new_router, redis_url, monkeypatch):
    monkeypatch.chdir(folder)
    programs = folder / "venv" / "bin"
    source = f"git+{(folder / 'source').as_uri()}"
    if form == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "-o", "dist", "source", cwd=folder)
        [source] = (folder / "dist").iterdir()
    run(programs / "pip", "uninstall", "--yes", "saar", cwd=folder)
    run(programs / "pip", "install", "--no-compile", source, cwd=folder)

    manifests = [pool("only", new_backend()), decision("d", "only")]
    # Redis, the database and the dashboard need the package's files that are never imported.
    stores = ["--redis-url", redis_url, "--database-url", f"sqlite:///{form}.db"]
    router = new_router(manifests, *stores, program=programs / "saar")
    response = Agent(router).say("hello")
    assert route_of(response) == ("only", "new_session")
    assert not router.trace(response)["memory_degraded"]
    assert router.http.get("/v1/spend?from=2020-01").json()["total"]["calls"] == 1
    assert "<html" in router.http.get("/ui", follow_redirects=True).text
    assert "leeoniya/uPlot" in router.http.get("/ui/uPlot.iife.min.js").text
    assert "--namespace" in run(programs / "saar-operator", "--help", cwd=folder)
