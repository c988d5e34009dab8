"""The last release, from the repository's history."""

import subprocess

from demo.cache import CACHE, built_once
from tests.e2e.harness.cluster import REPO, run

COMMIT = "307bddc"


def is_in_history():
    command = ["git", "-C", REPO, "cat-file", "-e", f"{COMMIT}^{{commit}}"]
    return subprocess.run(command, capture_output=True).returncode == 0


def source():
    def extract(folder):
        run("git", "-C", REPO, "archive", f"--output={folder}/source.tar", COMMIT)
        run("tar", "--extract", "--file=source.tar", cwd=folder)
        (folder / "source.tar").unlink()

    return built_once(CACHE / "release", COMMIT, extract)
