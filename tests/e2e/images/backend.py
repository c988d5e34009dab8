"""Stands in for `vllm serve MODEL --port PORT`.

Every reply names the pod and the model that served it, and each request is recorded on stdout.
Like vLLM, it keeps responses in one process's memory. Unlike vLLM it never drains: SIGTERM ends
it at once, so whatever survives a scale-down owes that to SAAR.

A request with tools gets a tool call until its history holds two tool results in a row.
A streamed reply lasts as many seconds as the request's `stream_seconds` says.
It loads an adapter from any source whose name lacks `missing`.
"""

import argparse
import json
import os
import signal
import socket
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("model")
parser.add_argument("--port", type=int, default=8000)
parser.add_argument("--crash", action="store_true")
parser.add_argument("--start-seconds", type=float, default=0)
parser.add_argument("--enable-lora", action="store_true")
options, _ = parser.parse_known_args()
# As process 1 it would ignore the signal until it has a handler.
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
time.sleep(options.start_seconds)
if options.crash:
    raise SystemExit("The model does not fit.")

SERVED_BY = {"pod": socket.gethostname(), "model": options.model}
PROMPT, CACHED, COMPLETION = 1000, 800, 10
stored_responses = set()
adapters = {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if self.path == "/v1/models":
            cards = [{"id": n, "root": s, "parent": options.model} for n, s in adapters.items()]
            self.reply(200, {"data": [{"id": options.model, "max_model_len": 131072}, *cards]})
        else:
            self.reply(200 if self.path == "/health" else 404, {})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        authorization = self.headers["authorization"]
        print(json.dumps({"path": self.path, "authorization": authorization}))
        model = request.get("model")
        self.served_by = SERVED_BY | ({"model": adapters[model]} if model in adapters else {})
        if self.path.endswith("load_lora_adapter"):
            self.change_adapters(request)
        elif model != options.model and model not in adapters:
            self.refuse(f"The model `{request['model']}` does not exist.")
        elif self.path == "/v1/responses":
            self.respond(request)
        else:
            self.chat(request)

    def change_adapters(self, request):
        name, source = request["lora_name"], request.get("lora_path")
        if not (options.enable_lora and os.environ.get("VLLM_ALLOW_RUNTIME_LORA_UPDATING")):
            return self.reply(404, {"detail": "Not Found"})
        if source is None:
            adapters.pop(name, None)
        elif "missing" in source:
            return self.refuse(f"No adapter found for {source}")
        else:
            adapters[name] = source
        return self.reply(200, {})

    def respond(self, request):
        previous = request.get("previous_response_id")
        if previous and previous not in stored_responses:
            return self.refuse(f"Response with id '{previous}' not found.")
        response_id = f"resp_{uuid.uuid4().hex}"
        if os.environ.get("VLLM_ENABLE_RESPONSES_API_STORE") == "1":
            stored_responses.add(response_id)
        text = {"type": "output_text", "text": "Done.", "annotations": []}
        message = {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant"}
        return self.reply(
            200,
            {
                "id": response_id,
                "object": "response",
                "status": "completed",
                "model": options.model,
                "output": [message | {"content": [text]}],
                "usage": {
                    "input_tokens": PROMPT,
                    "input_tokens_details": {"cached_tokens": CACHED},
                    "output_tokens": COMPLETION,
                },
                "served_by": self.served_by,
            },
        )

    def chat(self, request):
        message, finish = {"role": "assistant", "content": "Done."}, "stop"
        results = [entry["role"] for entry in request["messages"][-3:]].count("tool")
        if request.get("tools") and results < 2:
            call = {"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function"}
            call["function"] = {"name": "search", "arguments": "{}"}
            message, finish = message | {"content": None, "tool_calls": [call]}, "tool_calls"
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "model": options.model}
        head["served_by"] = self.served_by
        usage = {
            "prompt_tokens": PROMPT,
            "prompt_tokens_details": {"cached_tokens": CACHED},
            "completion_tokens": COMPLETION,
        }
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            self.reply(200, head | {"choices": [choice], "usage": usage})
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        end = time.monotonic() + request.get("stream_seconds", 0)
        while time.monotonic() < end:
            self.event(json.dumps(head | {"choices": [{"index": 0, "delta": {"content": "."}}]}))
            time.sleep(0.25)
        choice = {"index": 0, "delta": message, "finish_reason": finish}
        self.event(json.dumps(head | {"choices": [choice]}))
        self.event(json.dumps(head | {"choices": [], "usage": usage}))
        self.event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def event(self, data):
        chunk = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def refuse(self, message):
        self.reply(404, {"error": {"message": message, "type": "NotFoundError", "code": 404}})

    def reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


ThreadingHTTPServer(("", options.port), Handler).serve_forever()
