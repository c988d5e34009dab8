import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from saar_router.cli.main import app
from saar_router.resources.configuration import ConfigurationError
from saar_router.resources.files import FileLoad
from saar_router.resources.parsing import parse_resource
from tests.support.deciding import pool
from tests.support.manifests import decision

OBJECTS = [
    pool("small", quality=0.4, price={"input": 0.00001}),
    decision("d", "small", session={"policy": "Sticky"}, matches=[{"keywords": ["größe"]}, {}]),
]
CLEAN = yaml.safe_dump_all(OBJECTS, allow_unicode=True)
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\n---\n"


def load(folder, content, name="saar.yaml"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return FileLoad([folder / name])


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        f"---\n# a comment\n---\n{CLEAN}---\n\n---",
        CLEAN.replace("Sticky", "STICKY").replace("- chat", "- Chat"),
        CLEAN.replace("1.0e-05", "1e-5"),
        CLEAN.replace("  quality", "  contextLength:\n  quality"),
        SECRET + CLEAN,
        json.dumps({"apiVersion": "v1", "kind": "List", "items": OBJECTS}, indent="\t"),
    ],
    ids=["bom-crlf", "utf-16", "empty", "case", "exponent", "null", "foreign", "list"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert content != CLEAN
    loaded = load(tmp_path, content)
    assert loaded.faults == []
    assert loaded.configuration == load(tmp_path, CLEAN).configuration


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            CLEAN.replace("quality", "qualty"),
            "ModelPool small: spec.qualty: unknown field; did you mean quality?",
        ),
        (CLEAN.replace("kind: ModelPool", "kind: Modelpool"), "did you mean ModelPool?"),
        (CLEAN.replace("- name: small", "- name: smal"), "no ModelPool is named smal; did you"),
        (CLEAN.replace("0.4", "0,4"), "spec.quality: must be a valid number, not the text '0,4'"),
        (CLEAN.replace("0.4", ".nan"), "spec.quality: must be a finite number"),
        (CLEAN.replace("größe", "no"), "YAML reads it as False; put it in quotes"),
        (CLEAN.replace("größe", "'\u00a0 '"), "keywords[0]: must not be blank"),
        (CLEAN.replace("- {}", "- regex: (?=a)"), "RE2 has no look-around"),
        (CLEAN.replace("---\n", ""), "apiVersion is given twice (is a --- missing"),
        (CLEAN.replace("\n  name", "\n\tname"), "indent with spaces"),
        (CLEAN.replace("kind: ", "kind:\u00a0"), "no-break spaces"),
        (f"```yaml\n{CLEAN}```\n", "remove the ``` lines"),
        (CLEAN.encode("latin-1"), "save the file as UTF-8"),
        (f"{CLEAN}---\n{CLEAN}", "is already defined in"),
        (CLEAN + "  models: [small]\n", "small is also a ModelPool"),
        ("# nothing\n", "no ModelPool or RoutingDecision"),
        (BOMB + "kind: *a59\n", "would exceed 32 MiB"),
        ("kind: &loop [*loop]\n", "would exceed 32 MiB"),
        (b"#" * (16 * 2**20 + 1), "is larger than 16 MiB"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "bytes",
)
def test_a_fault_names_the_file_and_the_cause(tmp_path, content, cause):
    fault = load(tmp_path, content).faults[0]
    assert fault.startswith(str(tmp_path / "saar.yaml"))
    assert cause in fault


def test_a_folder_is_read_in_depth_without_hidden_copies(tmp_path):
    (tmp_path / "pools").mkdir()
    (tmp_path / "..data").mkdir()
    load(tmp_path / "pools", yaml.safe_dump(OBJECTS[0]), "small.YML")
    load(tmp_path, json.dumps(OBJECTS[1]), "decision.json")
    for stray in ("..data/saar.yaml", ".#saar.yaml", "saar.yaml~"):
        load(tmp_path, CLEAN, stray)
    loaded = FileLoad([tmp_path, tmp_path / "decision.json"])
    assert loaded.faults == []
    assert [*loaded.configuration.pools, *loaded.configuration.decisions] == ["small", "d"]


def test_validate_lists_every_fault_and_warns_of_what_will_not_serve(tmp_path):
    command = ["validate", "-f", str(tmp_path)]
    load(tmp_path, CLEAN.replace("0.4", "4").replace("Sticky", "Glued"))
    refused = CliRunner().invoke(app, command)
    assert refused.exit_code == 1
    assert "spec.quality" in refused.stderr and "spec.session.policy" in refused.stderr

    objects = [pool("gpu", 0, vllm={}), decision("d", "gpu", matches=[{"hasTools": True}])]
    load(tmp_path, yaml.safe_dump_all(objects))
    warned = CliRunner().invoke(app, command)
    assert warned.exit_code == 0
    assert "no endpoints outside a cluster" in warned.stderr
    assert "no catch-all decision" in warned.stderr


def test_a_fault_carries_its_object_and_field(tmp_path):
    loaded = load(tmp_path, CLEAN.replace("quality", "'a: b'"))
    (fault,) = loaded.findings
    assert (fault.subject, fault.field) == (("ModelPool", "small"), "spec.a: b")
    assert fault.message.startswith("unknown field")
    text = f"{tmp_path / 'saar.yaml'}: ModelPool small: spec.a: b: {fault.message}"
    assert loaded.faults == [text]
    assert ConfigurationError(fault, "plain").faults == (text, "plain")


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
VALUES = st.recursive(SCALARS, lambda v: st.lists(v) | st.dictionaries(SCALARS, v), max_leaves=4)


@given(st.sampled_from([path for path in places(OBJECTS) if len(path) > 1]), VALUES)
def test_any_value_in_any_place_gives_a_resource_or_a_fault(path, value):
    parent = objects = json.loads(json.dumps(OBJECTS))
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    try:
        resource = parse_resource(objects[path[0]])
    except ConfigurationError as error:
        assert error.faults
    else:
        assert parse_resource(resource.model_dump(mode="json")) == resource
