"""The pinned peers, each in an environment of its own under .cache/."""

import subprocess
import sys
from pathlib import Path

from demo.cache import CACHE, built_once
from demo.conda import conda_bin

NGINX = "nginx ==1.31.1"
SWITCHYARD = "nemo-switchyard==0.3.0"
VLLM_ROUTER = "vllm-router==0.1.17"
SGLANG_ROUTER = "sglang-router==0.3.2"
LITELLM = "litellm[proxy]==1.108.22"


def nginx_program() -> Path:
    return conda_bin("nginx", NGINX) / "nginx"


def pypi_bin(requirement: str) -> Path:
    def install(folder: Path) -> None:
        print(f"Installing {requirement}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin" / "python", "-m", "pip", "--disable-pip-version-check"]
        subprocess.run(["nice", *pip, "install", "--quiet", requirement], check=True)

    name = requirement.partition("==")[0].partition("[")[0]
    return built_once(CACHE / "peers" / name, requirement, install) / "bin"
