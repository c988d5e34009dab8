"""Anthropic's prompt cache, by its documented rules, with four bytes for a token."""

import hashlib
import json

MOST_BREAKPOINTS, LOOKBACK_BLOCKS, LEAST_TOKENS = 4, 20, 1024


class PromptCache:
    def __init__(self, *, keeps_thinking=True):
        """Older models drop the thinking that precedes the user's latest words."""
        self._keeps_thinking = keeps_thinking
        self._stored = set()

    def usage(self, body):
        blocks = self._blocks(body)
        marks = {n for n, (_, block) in enumerate(blocks) if block.pop("cache_control", None)}
        marks |= {len(blocks) - 1} if body.get("cache_control") else set()
        assert len(marks) <= MOST_BREAKPOINTS
        assert not any("thinking" in blocks[n][1] for n in marks)
        prefixes, digest, size = [], hashlib.sha256(), 0
        for block in blocks:
            text = json.dumps(block).encode()
            digest.update(text)
            size += len(text) // 4
            prefixes.append((digest.digest(), size))
        seen = (p for n in marks for p in prefixes[max(0, n + 1 - LOOKBACK_BLOCKS) : n + 1])
        read = max((tokens for key, tokens in seen if key in self._stored), default=0)
        stored = [prefixes[n] for n in marks if prefixes[n][1] >= LEAST_TOKENS]
        self._stored.update(key for key, _ in stored)
        written = max([read, *(tokens for _, tokens in stored)]) - read
        return {
            "input_tokens": size - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }

    def _blocks(self, body):
        blocks = [("tool", dict(tool)) for tool in body.get("tools", ())]
        blocks += [("system", block) for block in _parts(body.get("system", []))]
        for message in body["messages"]:
            parts = _parts(message["content"])
            if message["role"] == "user" and parts[0]["type"] == "text":
                blocks = [b for b in blocks if self._keeps_thinking or "thinking" not in b[1]]
            blocks += [(message["role"], part) for part in parts]
        return blocks


def _parts(content):
    return (
        [{"type": "text", "text": content}]
        if isinstance(content, str)
        else list(map(dict, content))
    )
