"""Scripted model server for testing coding-agent CLIs. Standard library, loopback only.

    model_server.py SCRIPT.json LOG.jsonl

It prints its URL, logs each request with its headers and body, and ends when its input is closed.
Speaks Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini
generateContent; the request path picks the protocol. SCRIPT.json is {"turns": [TURN, ...]}.
Each request takes the next turn, and the last turn repeats for ever. A TURN is one of

    {"say": "text"}
    {"run": "shell command"}               through whichever shell tool the client offered
    {"call": "tool name", "args": {...}}   any other tool
    {"fail": 429, "headers": {...}, "body": {...}}   body defaults to the protocol's own shape

plus, optionally, "delay": seconds before the reply, "cut": true to break a stream off after
its first event, and "usage": {"input", "cache_read", "cache_write",
"output", "reasoning"}. Those five are DISJOINT counts; each protocol folds them together in
its own way (see the *_reply functions). Only Anthropic has cache_write; elsewhere it is
counted as input. "also" is merged into the reply's fields, and "also_usage" into its usage.

A request that offers no tools is a side call (title, router, summary): it gets the script's
"side" turn and does not advance the script. Set "toolless": true for clients that never
offer tools (aider).
"""
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, TextIO

Json = dict[str, Any]
Call = tuple[str, Any] | None
Reply = tuple[Json, list[Any]]

USAGE_KEYS = ("input", "cache_read", "cache_write", "output", "reasoning")
SIDE_TURN = {"say": "Side reply", "usage": {"input": 7, "output": 3}}
SHELL_TOOLS = ("Bash", "bash", "exec_command", "shell_command", "shell", "run_shell_command")
ERRORS = {  # status: (Anthropic type, OpenAI code, Gemini status, message)
    400: ("invalid_request_error", "invalid_request", "INVALID_ARGUMENT", "Bad request"),
    401: ("authentication_error", "invalid_api_key", "UNAUTHENTICATED", "Invalid API key"),
    429: ("rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED", "Too many requests"),
    500: ("api_error", "server_error", "INTERNAL", "Internal server error"),
    503: ("overloaded_error", "server_is_overloaded", "UNAVAILABLE", "Overloaded"),
    529: ("overloaded_error", "server_is_overloaded", "UNAVAILABLE", "Overloaded"),
}


def protocol_of(path: str) -> str | None:
    path = path.split("?")[0].lower()
    for suffix, name in (("/messages", "anthropic"), ("/responses", "responses"),
                         ("/chat/completions", "chat"), ("generatecontent", "gemini")):
        if path.endswith(suffix):
            return name
    return None


def offered_tools(tools: list[Json]) -> Json:
    """Map tool name to its JSON schema, whichever protocol declared it."""
    found: Json = {}
    for tool in tools:
        nested = tool.get("functionDeclarations") or tool.get("tools")
        if nested:
            found.update(offered_tools(nested))
            continue
        tool = tool.get("function", tool)
        found[tool.get("name") or tool["type"]] = (
            tool.get("input_schema") or tool.get("parameters") or tool.get("parametersJsonSchema") or {})
    return found


def tool_call(turn: Json, tools: Json) -> Call:
    """Return (name, arguments), or None for a text turn. String arguments mean a free-form tool."""
    if "call" in turn:
        return turn["call"], turn.get("args", {})
    if "run" not in turn:
        return None
    if "exec" in tools and not any(n in tools for n in SHELL_TOOLS):  # codex code mode: JavaScript
        return "exec", f"text(await tools.exec_command({json.dumps({'cmd': turn['run']})}))"
    # With no shell tool on offer, call one anyway: that is how read-only modes get tested.
    name = next((n for n in SHELL_TOOLS if n in tools), turn.get("tool", "bash"))
    fields = tools.get(name, {}).get("properties", {})
    key = "cmd" if "cmd" in fields else "command"
    as_argv = fields.get(key, {}).get("type") == "array"
    args = {key: ["bash", "-lc", turn["run"]] if as_argv else turn["run"]}
    if "description" in fields:
        args["description"] = "Scripted command"
    return name, args


def error_body(protocol: str, status: int) -> Json:
    anthropic, openai, gemini, message = ERRORS.get(status, ERRORS[500])
    if protocol == "anthropic":
        return {"type": "error", "error": {"type": anthropic, "message": message}}
    if protocol == "gemini":
        return {"error": {"code": status, "message": message, "status": gemini}}
    return {"error": {"message": message, "type": openai, "param": None, "code": openai}}


# Each *_reply returns (plain JSON body, list of stream events).

def anthropic_reply(n: int, model: str, text: str | None, call: Call, u: Json) -> Reply:
    usage = {"input_tokens": u["input"], "cache_read_input_tokens": u["cache_read"],
             "cache_creation_input_tokens": u["cache_write"], "output_tokens": u["output"] + u["reasoning"]}
    blocks: list[tuple[Json, Json, Json]] = []
    events: list[Any] = []
    if text:
        blocks.append(({"type": "text", "text": text}, {"text": ""}, {"type": "text_delta", "text": text}))
    if call:
        blocks.append(({"type": "tool_use", "id": f"toolu_{n}", "name": call[0], "input": call[1]},
                       {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(call[1])}))
    stop = "tool_use" if call else "end_turn"
    message = {"id": f"msg_{n}", "type": "message", "role": "assistant", "model": model, "stop_sequence": None,
               "content": [b[0] for b in blocks], "stop_reason": stop, "usage": usage}
    # As with the real API, message_start holds only a placeholder output count.
    events.append({"type": "message_start", "message": {
        **message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}})
    for i, (block, empty, delta) in enumerate(blocks):
        events += [{"type": "content_block_start", "index": i, "content_block": {**block, **empty}},
                   {"type": "content_block_delta", "index": i, "delta": delta},
                   {"type": "content_block_stop", "index": i}]
    events += [{"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}, "usage": usage},
               {"type": "message_stop"}]
    return message, events


def cache_details(u: Json) -> Json:
    return {"cached_tokens": u["cache_read"], "cache_write_tokens": u["cache_write"]}


def responses_reply(n: int, model: str, text: str | None, call: Call, u: Json) -> Reply:
    prompt, output = u["input"] + u["cache_read"] + u["cache_write"], u["output"] + u["reasoning"]
    items: list[Json] = []
    if text:
        items.append({"type": "message", "id": f"msg_{n}", "role": "assistant", "status": "completed",
                      "content": [{"type": "output_text", "text": text, "annotations": []}]})
    if call and isinstance(call[1], str):
        items.append({"type": "custom_tool_call", "id": f"ctc_{n}", "call_id": f"call_{n}", "status": "completed",
                      "name": call[0], "input": call[1]})
    elif call:
        items.append({"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "status": "completed",
                      "name": call[0], "arguments": json.dumps(call[1])})
    response = {"id": f"resp_{n}", "object": "response", "created_at": int(time.time()), "model": model,
                "status": "completed", "output": items,
                "usage": {"input_tokens": prompt, "input_tokens_details": cache_details(u),
                          "output_tokens": output, "output_tokens_details": {"reasoning_tokens": u["reasoning"]},
                          "total_tokens": prompt + output}}
    events: list[Any] = [{"type": "response.created",
                          "response": {**response, "status": "in_progress", "output": [], "usage": None}}]
    for i, item in enumerate(items):
        at = {"item_id": item["id"], "output_index": i}
        empty: Json
        delta: Json
        if item["type"] == "message":
            empty, delta = {"content": []}, {"type": "response.output_text.delta", "content_index": 0, "delta": text}
        elif item["type"] == "custom_tool_call":
            empty, delta = {"input": ""}, {"type": "response.custom_tool_call_input.delta", "delta": item["input"]}
        else:
            empty = {"arguments": ""}
            delta = {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
        events += [{"type": "response.output_item.added", "output_index": i, "item": {**item, **empty}},
                   {**delta, **at},
                   {"type": "response.output_item.done", "output_index": i, "item": item}]
    return response, events + [{"type": "response.completed", "response": response}]


def chat_reply(n: int, model: str, text: str | None, call: Call, u: Json) -> Reply:
    prompt, output = u["input"] + u["cache_read"] + u["cache_write"], u["output"] + u["reasoning"]
    usage = {"prompt_tokens": prompt, "prompt_tokens_details": cache_details(u),
             "completion_tokens": output, "completion_tokens_details": {"reasoning_tokens": u["reasoning"]},
             "total_tokens": prompt + output}
    message: Json = {"role": "assistant", "content": text}
    if call:
        message["tool_calls"] = [{"index": 0, "id": f"call_{n}", "type": "function",
                                  "function": {"name": call[0], "arguments": json.dumps(call[1])}}]
    finish = "tool_calls" if call else "stop"
    head = {"id": f"chatcmpl-{n}", "created": int(time.time()), "model": model}
    chunk = {**head, "object": "chat.completion.chunk"}
    return ({**head, "object": "chat.completion", "usage": usage,
             "choices": [{"index": 0, "message": message, "finish_reason": finish}]},
            [{**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
             {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
             {**chunk, "choices": [], "usage": usage}, "[DONE]"])


def gemini_reply(n: int, model: str, text: str | None, call: Call, u: Json) -> Reply:
    prompt = u["input"] + u["cache_read"] + u["cache_write"]
    parts: list[Json] = [{"text": text}] if text else []
    if call:
        parts.append({"functionCall": {"name": call[0], "args": call[1]}})
    body = {"responseId": f"resp_{n}", "modelVersion": model,
            "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": prompt, "cachedContentTokenCount": u["cache_read"],
                              "candidatesTokenCount": u["output"], "thoughtsTokenCount": u["reasoning"],
                              "totalTokenCount": prompt + u["output"] + u["reasoning"]}}
    return body, [body]


def add_fields(replies: list[Any], turn: Json) -> None:
    for event in replies:
        reply = event.get("message") or event.get("response") or event if isinstance(event, dict) else {}
        if usage := reply.get("usage") or reply.get("usageMetadata"):
            usage.update(turn.get("also_usage", {}))
            reply.update(turn.get("also", {}))


REPLIES = {"anthropic": anthropic_reply, "responses": responses_reply, "chat": chat_reply, "gemini": gemini_reply}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def send(self, status: int, body: str, headers: Json, kind: str = "application/json", cut: bool = False) -> None:
        data = body.encode()
        self.send_response(status)
        for name, value in {"content-type": kind, "content-length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data[: data.index(b"\n\n") + 2] if cut else data)
        self.close_connection |= cut

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        protocol = protocol_of(self.path)
        if protocol is None:
            return self.send(404, json.dumps({"error": {"message": "not a request this server understands"}}), {})

        # Recent codex models declare their tools inside "input" items instead of "tools".
        inline = [i for i in request.get("input") or [] if isinstance(i, dict) and "tools" in i]
        tools = offered_tools((request.get("tools") or []) + inline)
        side = not tools and not self.server.script.get("toolless")
        n, turn = self.server.next_turn(side)
        model = request.get("model") or self.path.split("/")[-1].split(":")[0]
        usage = {k: 0 if "fail" in turn else turn.get("usage", {}).get(k, 0) for k in USAGE_KEYS}
        received = {name.lower(): value for name, value in self.headers.items()}
        self.server.record({"path": self.path, "model": model, "usage": usage, "headers": received, "body": request})
        time.sleep(turn.get("delay", 0))

        headers = turn.get("headers", {})
        if "fail" in turn:
            return self.send(turn["fail"], json.dumps(turn.get("body") or error_body(protocol, turn["fail"])), headers)
        body, events = REPLIES[protocol](n, model, turn.get("say"), tool_call(turn, tools), usage)
        add_fields([body, *events], turn)
        if not request.get("stream") and "streamGenerateContent" not in self.path:
            return self.send(200, json.dumps(body), headers)
        named = protocol in ("anthropic", "responses")
        stream = "".join((f"event: {e['type']}\n" if named else "") +
                         f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n" for e in events)
        self.send(200, stream, headers, "text/event-stream", turn.get("cut", False))


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, script: Json, log: TextIO) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.log = script, log
        self.lock, self.requests, self.position = threading.Lock(), 0, 0

    def next_turn(self, side: bool) -> tuple[int, Json]:
        with self.lock:
            self.requests += 1
            if side:
                return self.requests, self.script.get("side", SIDE_TURN)
            turns = self.script["turns"]
            self.position += 1
            return self.requests, turns[min(self.position, len(turns)) - 1]

    def record(self, entry: Json) -> None:
        with self.lock:
            print(json.dumps(entry), file=self.log, flush=True)


def main(script: str, log: str) -> None:
    with Path(log).open("a") as requests:
        server = Server(json.loads(Path(script).read_text()), requests)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
