"""The manual's links, manifests and commands are those of the code."""

import re
import shlex
from pathlib import Path

import pytest
import typer
import yaml

from saar_operator.main import app as operator
from saar_router.cli.main import app as saar
from saar_router.policy.outcome import Reason
from saar_router.resources.files import FileLoad
from saar_router.resources.parsing import parse_resource
from tools import reference

REPO = Path(__file__).parents[3]
PAGES = sorted([*REPO.glob("*.md"), *(REPO / "docs").rglob("*.md")])
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, *languages):
    return [body for language, body in BLOCK.findall(read(page)) if language in languages]


def prose(page):
    return BLOCK.sub("", read(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        file = page.parent / target if target else page
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), f"{target}#{anchor}"


@each_page
def test_manifests_are_valid(page):
    for block in blocks(page, "yaml"):
        for document in yaml.safe_load_all(block):
            if "kind" in document:
                if document["kind"] in ("ModelPool", "RoutingDecision", "Caller"):
                    parse_resource(document)
            elif document.keys() & {"modelRefs", "matches", "selector", "session"}:
                spec = {"modelRefs": [{"name": "large"}], **document}
                head = {"apiVersion": "saar.dev/v1alpha1", "metadata": {"name": "fragment"}}
                parse_resource({**head, "kind": "RoutingDecision", "spec": spec})


def commands(page):
    lines = "".join(blocks(page, "sh", "console")).replace("\\\n", " ").splitlines()
    for line in lines + re.findall(r"`([^`]+)`", prose(page)):
        if found := re.search(r"(?:^|^\$ |&& |bin/)((?:saar|saar-operator|make|python) .*)", line):
            yield shlex.split(found[1].split("|")[0], comments=True)


@each_page
def test_commands_exist_with_their_flags_and_files(page):
    targets = re.findall(r"^([\w-]+):", read(REPO / "Makefile"), re.MULTILINE)
    for program, *words in commands(page):
        for word in words:
            assert not word.startswith(("examples/", "benchmarks/")) or (REPO / word).exists()
        if program == "make":
            assert {word for word in words if "=" not in word} <= set(targets)
        elif program == "python" and words[0] == "-m":
            module = REPO / words[1].replace(".", "/")
            assert module.with_suffix(".py").exists() or (module / "__main__.py").exists()
        elif program.startswith("saar"):
            command = typer.main.get_command(saar if program == "saar" else operator)
            while hasattr(command, "commands") and words and not words[0].startswith("-"):
                command = command.commands[words.pop(0)]
            flags = {"--help", *(flag for option in command.params for flag in option.opts)}
            assert {word.split("=")[0] for word in words if re.match(r"--?\w", word)} <= flags


@pytest.mark.parametrize("example", sorted(REPO.glob("examples/*.yaml")), ids=lambda e: e.name)
def test_examples_stand_alone(example):
    assert FileLoad([example]).faults == []


def test_the_reference_is_fresh():
    for name, text in reference.pages().items():
        assert read(reference.FOLDER / name) == text, "run `make reference`"


def test_the_readme_lists_every_page():
    listed = read(REPO / "README.md")
    assert [
        p for p in PAGES if p.name != "README.md" and f"({p.relative_to(REPO)})" not in listed
    ] == []


def test_every_reason_is_explained():
    explained = read(REPO / "docs" / "reference" / "routing.md")
    assert [reason for reason in Reason if f"`{reason}`" not in explained] == []
