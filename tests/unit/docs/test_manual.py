"""The manual's links, manifests and commands are those of the code."""

import re
import shlex

import pytest
import typer
import yaml

from saar_operator.main import app as operator
from saar_router.cli.main import app as saar
from saar_router.policy.outcome import Reason
from saar_router.resources.files import FileLoad
from saar_router.resources.parsing import parse_resource
from tests.support import pasting
from tests.support.pasting import DOCS, PAGES, REPO
from tools import reference

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPO)))


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, *languages):
    return [block for block in pasting.blocks(read(page)) if block.language in languages]


def prose(page):
    return pasting.prose(read(page))


def links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / target).resolve() if target else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), f"{file}#{anchor}"


def test_pages_that_other_files_name_exist():
    folders = ("router", "operator", "charts", "examples", "benchmarks", "demo", "tests", "tools")
    files = [file for folder in folders for file in (REPO / folder).rglob("*")]
    texts = [read(file) for file in files if file.suffix in (".py", ".yaml", ".txt", ".tpl")]
    # After a colon stands a page of another project, as a source.
    named = {name for text in texts for name in re.findall(r"(?<!: )\bdocs/[\w/-]+\.md", text)}

    assert "docs/clients.md" in named
    assert [name for name in named if not (REPO / name).exists()] == []


def whole(fragment):
    """The resource of which a few lines on a page are a part, if they are of one."""
    head = {"apiVersion": "saar.dev/v1alpha1", "metadata": {"name": "fragment"}}
    if fragment.keys() & {"modelRefs", "matches", "selector", "session"}:
        spec = {"modelRefs": [{"name": "large"}], **fragment}
        return {**head, "kind": "RoutingDecision", "spec": spec}
    if fragment.keys() & {"vllm", "queue", "autoscaling", "disruption", "supports"}:
        return {**head, "kind": "ModelPool", "spec": {"model": "any", "vllm": {}, **fragment}}
    if "external" in fragment:
        return {**head, "kind": "ModelPool", "spec": {"model": "any", **fragment}}
    return fragment


@each_page
def test_manifests_are_valid(page):
    for block in blocks(page, "yaml"):
        for document in map(whole, yaml.safe_load_all(block.body)):
            if document.get("kind") in ("ModelPool", "RoutingDecision", "Caller"):
                parse_resource(document)


def commands(page):
    lines = [line for block in blocks(page, "sh", "console") for line in pasting.commands_in(block)]
    for line in lines + re.findall(r"`([^`]+)`", prose(page)):
        if found := re.search(
            r"(?:^|^\w+=\S+ |&& |bin/)((?:saar|saar-operator|make|python) .*)", line
        ):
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


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {file for file, _ in links(index)} == {index}


def test_every_reason_is_explained():
    explained = read(DOCS / "reference" / "routing.md")
    assert [reason for reason in Reason if f"`{reason}`" not in explained] == []
