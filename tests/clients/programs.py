"""Claude Code, Codex and opencode, set up as the docs say.

They run headless, with telemetry off, an empty home and no address but the router's.
"""

import base64
import json
import os
import subprocess
from pathlib import Path

from tests.support.pasting import pasted

PREFIX = Path(__file__).parents[2] / ".cache" / "clients"
VERSIONS = {
    "@anthropic-ai/claude-code": "2.1.358",
    "@openai/codex": "0.177.3",
    "opencode-ai": "1.19.5",
}
CONTEXT_TOKENS = 196_608
KEY = "a-key-for-the-router"
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlE"
    "QVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def install():
    def has(name, version):
        manifest = PREFIX / "node_modules" / name / "package.json"
        return manifest.exists() and json.loads(manifest.read_text())["version"] == version

    if not all(has(*package) for package in VERSIONS.items()):
        packages = [f"{name}@{version}" for name, version in VERSIONS.items()]
        subprocess.run(["npm", "install", "--prefix", PREFIX, "--no-audit", *packages], check=True)


class Program:
    def __init__(self, root, folder):
        self.root = root
        self.home, self.project = folder / "home", folder / "project"
        self.home.mkdir()
        self.project.mkdir()
        self.setup = pasted(self.heading, root)[0]

    def _run(self, *command, may_fail, typed="", **environment):
        path = os.pathsep.join([str(PREFIX / "node_modules" / ".bin"), os.environ["PATH"]])
        done = subprocess.run(
            command,
            cwd=self.project,
            env={"PATH": path, "HOME": str(self.home), "ROUTER_KEY": KEY, **environment},
            input=typed,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert may_fail or done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr


class ClaudeCode(Program):
    heading = "Claude Code"

    def read(self, name):
        return f"Bash(command='cat ' + {name})"

    def delegate(self, task):
        return f"Agent(description='Look', run_in_background=False, prompt={task!r})"

    def run(self, prompt, *flags, resume=False, may_fail=False, image=None):
        words, typed = [prompt], ""
        if image:
            # The one way to paste an image without a terminal.
            words = ["--input-format=stream-json", "--output-format=stream-json", "--verbose"]
            data = base64.b64encode(image.read_bytes()).decode()
            source = {"type": "base64", "media_type": "image/png", "data": data}
            content = [{"type": "image", "source": source}, {"type": "text", "text": prompt}]
            typed = json.dumps({"type": "user", "message": {"role": "user", "content": content}})
        return self._run(
            *("sh", "-c", self.setup + 'exec claude "$@"', "sh", "-p", *words, *flags),
            *("--allowedTools", "Bash(cat:*)", *(["--continue"] if resume else [])),
            may_fail=may_fail,
            typed=typed,
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            DISABLE_AUTOUPDATER="1",
        )


class ClaudeCodeWithoutHints(ClaudeCode):
    def __init__(self, root, folder):
        super().__init__(root, folder)
        self.setup += "unset CLAUDE_CODE_GATEWAY_HINT_HEADERS\n"


class Codex(Program):
    heading = "Codex"

    def read(self, name):
        return f"exec_command(cmd='cat ' + {name})"

    def delegate(self, task):
        return f"wait_agent(targets=[spawn_agent(message={task!r})['agent_id']])"

    def run(self, prompt, *flags, resume=False, may_fail=False, image=None):
        (self.home / ".codex").mkdir(exist_ok=True)
        (self.home / ".codex" / "config.toml").write_text(self.setup)
        off = ("check_for_update_on_startup", "analytics.enabled")
        off += ("features.plugins", "features.apps")
        return self._run(
            *("codex", "exec", "--skip-git-repo-check"),
            *(f"--config={setting}=false" for setting in off),
            *flags,
            *(["resume", "--last"] if resume else []),
            prompt,
            *(["--image", image] if image else []),
            may_fail=may_fail,
        )


class Opencode(Program):
    heading = "opencode"

    def read(self, name):
        return f"bash(command='cat ' + {name}, description='Read')"

    def delegate(self, task):
        return f"task(description='Look', subagent_type='general', prompt={task!r})"

    def run(self, prompt, *, resume=False, may_fail=False):
        (self.project / "opencode.json").write_text(self.setup)
        return self._run(
            *("opencode", "run", "--pure", *(["--continue"] if resume else [])),
            # opencode puts quotes around an argument that holds a space.
            *prompt.split(" "),
            may_fail=may_fail,
            OPENCODE_DISABLE_AUTOUPDATE="1",
            OPENCODE_DISABLE_MODELS_FETCH="1",
            OPENCODE_DISABLE_DEFAULT_PLUGINS="1",
            npm_config_offline="true",
        )
