"""One conversation written in each message format, and the text that a page shows.

The conversation has a question, reasoning, two parallel calls that are answered in the other
order, and an answer. Every value that no reader should get contains NOISE.
"""

import json
from dataclasses import dataclass
from html.parser import HTMLParser

NOISE = "zzNOISEzz"
BYTES = NOISE + "QUJD" * 20


@dataclass
class Conversation:
    question: str = "Weather and trains?"
    thought: str = "Two lookups."
    city: str = "Oslo"
    line: str = "R10"
    weather: str = "sleet"
    trains: str = "delayed"
    answer: str = "Sleet, and delays."
    source: str = "Forecast"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(str(html))
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text)

    @property
    def text(self):
        return "".join(self.texts)


def formatted_view(html):
    """The text of a single text's view, without the switch to the raw view."""
    return Page(str(html).rpartition("</button>")[2]).text


def _calls(talk):
    return [
        (f"{NOISE}1", "weather", {"city": talk.city}),
        (f"{NOISE}2", "trains", {"line": talk.line}),
    ]


def _results(talk):
    return [(f"{NOISE}2", "trains", talk.trains), (f"{NOISE}1", "weather", talk.weather)]


def _openai_calls(talk):
    return [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for id_, name, args in _calls(talk)
    ]


def openai_chat(talk):
    custom = {"id": f"{NOISE}2", "type": "custom", "custom": {"name": "trains", "input": talk.line}}
    cited = {"type": "url_citation", "url_citation": {"title": talk.source, "url": "/forecast"}}
    return [
        {"role": "user", "content": [{"type": "text", "text": talk.question}]},
        {
            "role": "assistant",
            "content": None,
            "refusal": None,
            "reasoning_content": talk.thought,
            "tool_calls": [_openai_calls(talk)[0], custom],
        },
        *(
            {"role": "tool", "tool_call_id": id_, "content": text}
            for id_, _, text in _results(talk)
        ),
        {
            "role": "assistant",
            "audio": {"id": NOISE, "data": NOISE, "expires_at": 1, "transcript": talk.answer},
            "annotations": [cited],
        },
    ]


def openai_responses(talk):
    cited = {"type": "url_citation", "title": talk.source, "url": "/forecast"}
    said = {"type": "output_text", "text": talk.answer, "annotations": [cited], "logprobs": [NOISE]}
    return [
        {"role": "user", "content": [{"type": "input_text", "text": talk.question}]},
        {
            "type": "reasoning",
            "id": NOISE,
            "summary": [{"type": "summary_text", "text": talk.thought}],
            "encrypted_content": NOISE,
        },
        {
            "type": "function_call",
            "id": NOISE,
            "call_id": f"{NOISE}1",
            "name": "weather",
            "arguments": json.dumps({"city": talk.city}),
            "status": "completed",
        },
        {"type": "custom_tool_call", "call_id": f"{NOISE}2", "name": "trains", "input": talk.line},
        {"type": "custom_tool_call_output", "call_id": f"{NOISE}2", "output": talk.trains},
        {"type": "function_call_output", "call_id": f"{NOISE}1", "output": talk.weather},
        {"type": "message", "id": NOISE, "role": "assistant", "content": [said]},
    ]


def anthropic(talk):
    reply = {"id": NOISE, "type": "message", "role": "assistant", "model": NOISE}
    reply |= {"stop_reason": NOISE, "usage": {"service_tier": NOISE}}
    cited = {"type": "web_search_result_location", "cited_text": talk.source}
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": BYTES},
    }
    asked = {"type": "text", "text": talk.question, "cache_control": {"type": NOISE}}
    thoughts = [
        {"type": "thinking", "thinking": talk.thought, "signature": NOISE},
        {"type": "redacted_thinking", "data": NOISE},
    ]
    calls = [
        {"type": "tool_use", "id": id_, "name": name, "input": args}
        for id_, name, args in _calls(talk)
    ]
    results = [
        {"type": "tool_result", "tool_use_id": id_, "content": [{"type": "text", "text": text}]}
        for id_, _, text in _results(talk)
    ]
    said = {"type": "text", "text": talk.answer, "citations": [cited | {"encrypted_index": NOISE}]}
    return [
        {"role": "user", "content": [image, asked]},
        reply | {"content": thoughts + calls},
        {"role": "user", "content": results},
        reply | {"content": [said]},
    ]


def gemini(talk):
    calls = [
        {"functionCall": {"name": name, "args": args}, "thoughtSignature": NOISE}
        for _, name, args in _calls(talk)
    ]
    results = [
        {"function_response": {"id": None, "name": name, "response": {"is": text}}, "text": None}
        for _, name, text in _results(talk)
    ]
    image = {"inlineData": {"mimeType": "image/png", "data": BYTES}}
    contents = [
        {"parts": [{"text": talk.question}, image]},
        {"role": "model", "parts": [{"text": talk.thought, "thought": True}, *calls]},
        {"role": "user", "parts": results},
    ]
    candidate = {
        "content": {"role": "model", "parts": [{"text": talk.answer}]},
        "finishReason": NOISE,
        "groundingMetadata": {"groundingChunks": [{"web": {"title": talk.source}}]},
    }
    response = {"modelVersion": NOISE, "responseId": NOISE, "usageMetadata": {"kind": NOISE}}
    return [{"contents": contents}, response | {"candidates": [candidate]}]


def vercel_ui(talk):
    provider = {"providerMetadata": {NOISE: {"itemId": NOISE}}}
    (first, _, city), (second, _, line) = _calls(talk)
    done = {"state": "output-available"}
    parts = [
        {"type": "step-start"},
        {"type": "reasoning", "text": talk.thought, "state": "done"} | provider,
        {"type": "tool-weather", "toolCallId": first, "input": city, "output": talk.weather} | done,
        {"type": "dynamic-tool", "toolName": "trains", "toolCallId": second, "input": line}
        | {"output": talk.trains}
        | done,
        {"type": "source-url", "sourceId": NOISE, "url": "/forecast", "title": talk.source},
        {"type": "text", "text": talk.answer} | provider,
    ]
    return [
        {"id": NOISE, "role": "user", "parts": [{"type": "text", "text": talk.question}]},
        {"id": NOISE, "role": "assistant", "metadata": {"model": NOISE}, "parts": parts},
    ]


def vercel_model(talk):
    calls = [
        {"type": "tool-call", "toolCallId": id_, "toolName": name, "input": args}
        for id_, name, args in _calls(talk)
    ]
    results = [
        {"type": "tool-result", "toolCallId": id_, "output": {"type": "text", "value": text}}
        for id_, _, text in _results(talk)
    ]
    return [
        {"role": "user", "content": talk.question, "providerOptions": {NOISE: {}}},
        {"role": "assistant", "content": [{"type": "reasoning", "text": talk.thought}, *calls]},
        {"role": "tool", "content": results},
        {"role": "assistant", "content": talk.answer, "sources": [talk.source]},
    ]


def ollama(talk):
    calls = [{"function": {"name": name, "arguments": args}} for _, name, args in _calls(talk)]
    said = {"role": "assistant", "content": talk.answer}
    return [
        {"role": "system", "content": talk.source},
        {"role": "user", "content": talk.question, "images": [BYTES]},
        {"role": "assistant", "content": "", "thinking": talk.thought, "tool_calls": calls},
        *({"role": "tool", "tool_name": name, "content": text} for _, name, text in _results(talk)),
        {"model": NOISE, "created_at": NOISE, "message": said, "done": True, "eval_count": 3},
    ]


def langchain_dumped(talk):
    common = {"additional_kwargs": {}, "response_metadata": {}, "name": None, "id": NOISE}
    reply = common | {"type": "ai", "response_metadata": {"model_name": NOISE}, "example": False}
    calls = [
        {"type": "tool_call", "id": id_, "name": name, "args": args}
        for id_, name, args in _calls(talk)
    ]
    raw = {"tool_calls": _openai_calls(talk), "reasoning_content": talk.thought, "refusal": None}
    return [
        common | {"type": "system", "content": talk.source},
        common | {"type": "human", "content": talk.question},
        reply | {"content": "", "tool_calls": calls, "additional_kwargs": raw},
        *(
            common | {"type": "tool", "tool_call_id": id_, "content": text, "status": "success"}
            for id_, _, text in _results(talk)
        ),
        reply | {"content": talk.answer, "usage_metadata": {"kind": NOISE}},
    ]


def langchain_stored(talk):
    return [{"type": message["type"], "data": message} for message in langchain_dumped(talk)]


def langchain_serialised(talk):
    classes = {"system": "System", "human": "Human", "ai": "AI", "tool": "Tool"}
    return [
        {
            "lc": 1,
            "type": "constructor",
            "id": [NOISE, "messages", f"{classes[message['type']]}Message"],
            "kwargs": message,
        }
        for message in langchain_dumped(talk)
    ]


def inspect_ai(talk):
    reply = {"id": NOISE, "role": "assistant", "source": "generate", "model": NOISE}
    thoughts = [
        {"type": "reasoning", "reasoning": NOISE, "summary": talk.thought, "redacted": True},
    ]
    calls = [
        {"id": id_, "function": name, "arguments": args, "type": "function", "parse_error": None}
        for id_, name, args in _calls(talk)
    ]
    asked = [
        {"type": "text", "text": talk.question, "internal": NOISE},
        {"type": "image", "image": f"data:image/png;base64,{BYTES}", "detail": "auto"},
    ]
    said = {
        "type": "text",
        "text": talk.answer,
        "citations": [{"type": "url", "title": talk.source}],
    }
    return [
        {"id": NOISE, "role": "user", "source": "input", "content": asked},
        reply | {"content": thoughts, "tool_calls": calls},
        *(
            {"id": NOISE, "role": "tool", "tool_call_id": id_, "function": name, "content": text}
            for id_, name, text in _results(talk)
        ),
        reply | {"content": [said]},
    ]


def sharegpt(talk):
    turns = [("system", talk.source), ("human", talk.question), ("gpt", talk.thought)]
    for (_, name, args), text in zip(_calls(talk), (talk.weather, talk.trains), strict=True):
        turns += [("function_call", json.dumps({"name": name, "arguments": args}))]
        turns += [("observation", text)]
    return [{"from": role, "value": text} for role, text in [*turns, ("gpt", talk.answer)]]


def other_keys(talk):
    return [
        {"speaker": "system", "text": talk.source},
        {"role": "USER", "message": talk.question},
        {"role": "assistant", "text": talk.thought, "tool_calls": _openai_calls(talk)},
        *({"role": "tool", "tool_call_id": id_, "text": text} for id_, _, text in _results(talk)),
        {"role": "assistant", "contents": [{"type": "text", "text": talk.answer}], "model": NOISE},
    ]


FORMATS = (
    *(openai_chat, openai_responses, anthropic, gemini, vercel_ui, vercel_model, ollama),
    *(langchain_dumped, langchain_stored, langchain_serialised, inspect_ai, sharegpt, other_keys),
)


def calling(call_id, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}


def returning(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


POLICY = "\n\n".join(f"Rule {n}: check the parcel before you promise anything." for n in range(12))


def agent_run(number, calls=4, policy=POLICY):
    """A policy, a request, calls of which the second fails, and an answer."""
    run = [
        {"role": "system", "content": policy},
        {"role": "user", "content": f"Where is my parcel? This is question {number}."},
    ]
    for call in range(1, calls + 1):
        scans = [{"depot": f"depot-{call}-{scan}", "hour": scan} for scan in range(30)]
        result = "Error: no such parcel" if call == 2 else json.dumps(scans)
        run += [calling(f"c{call}", "track", f'{{"try":{call}}}'), returning(f"c{call}", result)]
    return [*run, {"role": "assistant", "content": "It **arrives** on Monday 🙂 at noon."}]
