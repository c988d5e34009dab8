from hashlib import sha256

import pytest

from saar_router.protocols.errors import ApiError
from saar_router.resources.configuration import ConfigurationError
from saar_router.server._callers.access import ApiKeys, Caller


def keys(folder, text):
    (folder / "keys").write_bytes(text.encode())
    return ApiKeys(folder / "keys")


def test_keys_are_read_as_people_write_them(tmp_path):
    digest = sha256(b"third").hexdigest().upper()
    known = keys(
        tmp_path, f"\ufeffci:first\r\n\r\n# ops\r\n ops : second : Admin \rci:SHA256={digest}"
    )
    assert known.caller({"authorization": "bearer first"}) == Caller("ci", False)
    assert known.caller({"authorization": "Bearer stale", "x-api-key": "second"}) == Caller(
        "ops", True
    )
    assert known.caller({"x-api-key": "third"}) == Caller("ci", False)
    for wrong in ("", "FIRST", "ci:first", f"SHA256={digest}"):
        with pytest.raises(ApiError):
            known.caller({"x-api-key": wrong})


@pytest.mark.parametrize(
    "line",
    ["s3cret", "ci:", ":s3cret", "ci:s3cret:root", "ci:s3cret # old", "ci:sha256=s3cret", "b:one"],
)
def test_a_bad_line_is_named_and_never_repeated(tmp_path, line):
    with pytest.raises(ConfigurationError, match="line 2") as refusal:
        keys(tmp_path, f"a:one\n{line}\n")
    assert "s3cret" not in str(refusal.value)


def test_an_edit_loses_only_its_bad_lines(tmp_path):
    before = keys(tmp_path, "a:kept\na:gone\nb:demoted:admin\nb:taken\n")
    lines = [
        b"a:kept",
        b"\xff:x",
        b"c:new",
        b"b:demoted",
        b"c:demoted",
        b"c:taken:admin",
        b"b:taken",
    ]
    (tmp_path / "keys").write_bytes(b"\n".join(lines))

    after = ApiKeys(tmp_path / "keys", before)

    assert len(after.faults) == 3
    for key, caller in {"kept": "a", "new": "c", "taken": "b"}.items():
        assert after.caller({"x-api-key": key}) == Caller(caller, False)
    for key in ("gone", "demoted", "x"):
        with pytest.raises(ApiError):
            after.caller({"x-api-key": key})


@pytest.mark.parametrize("character", "\f\x85\u2028")
def test_a_comment_lasts_to_the_end_of_its_line(tmp_path, character):
    assert not keys(tmp_path, f"# revoked{character}ci:old\n")
