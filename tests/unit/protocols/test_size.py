import base64
import json

import pytest

from saar_router.protocols.requests import parse_request
from saar_router.resources.pool import Api
from tests.unit.protocols.passing import body_for


@pytest.mark.parametrize("repeats", [100, 20_000])
@pytest.mark.parametrize("text", ["привет мир ", "请重构这个函数。", "größer 🙂 plain words "])
def test_escaped_text_counts_as_the_same_text_in_utf_8(text, repeats):
    turns = [{"role": role, "content": text * repeats} for role in ("user", "assistant", "user")]
    escaped, plain = (
        parse_request(Api.CHAT, json.dumps({"model": "m", "messages": turns}, **form).encode())
        for form in ({}, {"ensure_ascii": False})
    )
    assert escaped.context_tokens == pytest.approx(plain.context_tokens, rel=0.1)
    assert escaped.history_tokens == pytest.approx(plain.history_tokens, rel=0.1)


@pytest.mark.parametrize("api", Api)
def test_a_text_document_or_file_is_about_as_large_as_its_text(api):
    text = "The tide came in. " * 4000
    url = "data:text/plain;base64," + base64.b64encode(text.encode()).decode()
    part = {
        Api.MESSAGES: {"type": "document", "source": {"type": "text", "data": text}},
        Api.CHAT: {"type": "file", "file": {"filename": "tide.txt", "file_data": url}},
        Api.RESPONSES: {"type": "input_file", "filename": "tide.txt", "file_data": url},
    }[api]
    request = parse_request(api, body_for(api, [{"role": "user", "content": [part]}]))
    assert request.context_tokens == pytest.approx(18_015, rel=0.01)
