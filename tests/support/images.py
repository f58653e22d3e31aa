"""Small images of one colour, each vendor's way to hold one, and a judge that looks at them."""

import base64
import io
import json

from PIL import Image

from tests.support.judge_server import Say

RED, GREEN, BLUE = (200, 0, 0), (0, 200, 0), (0, 0, 200)


def image_bytes(colour=RED, size=(64, 48), kind="PNG", **options):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, kind, **options)
    return file.getvalue()


def encoded(*args, **options):
    return base64.b64encode(image_bytes(*args, **options)).decode()


def data_url(*args, **options):
    return f"data:image/png;base64,{encoded(*args, **options)}"


def opened(data):
    return Image.open(io.BytesIO(base64.b64decode(data) if isinstance(data, str) else data))


def colour_of(data):
    return opened(data).convert("RGB").getpixel((0, 0))


def asking(text, *urls):
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [{"role": "user", "content": [{"type": "text", "text": text}, *parts]}]


def _user(*parts):
    return [{"role": "user", "content": list(parts)}]


def _url(data):
    return f"data:image/png;base64,{data}"


def _anthropic(data):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def _gemini(data):
    return {"inlineData": {"mimeType": "image/png", "data": data, "displayName": "vendor.png"}}


def _bedrock(data):
    return {"image": {"format": "png", "source": {"bytes": data}}}


def _tool(content):
    return [{"role": "tool", "tool_call_id": "c", "content": content}]


FORMS = {
    "openai chat": lambda d: asking("What is it?", _url(d)),
    "chat in a cell": lambda d: json.dumps(asking("What is it?", _url(d))),
    "responses": lambda d: _user({"type": "input_image", "image_url": _url(d), "detail": "auto"}),
    "responses screenshot": lambda d: [
        {
            "type": "computer_call_output",
            "call_id": "c",
            "output": {"type": "computer_screenshot", "image_url": _url(d)},
        }
    ],
    "responses tool": lambda d: [
        {"type": "function_call_output", "output": [{"type": "input_image", "image_url": _url(d)}]}
    ],
    "responses generation": lambda d: [{"type": "image_generation_call", "result": d}],
    "anthropic": lambda d: _user(_anthropic(d)),
    "anthropic tool": lambda d: _user({"type": "tool_result", "content": [_anthropic(d)]}),
    "gemini": lambda d: [{"role": "user", "parts": [_gemini(d)]}],
    "gemini url-safe": lambda d: [
        {"role": "user", "parts": [_gemini(d.replace("+", "-").replace("/", "_"))]}
    ],
    "gemini tool": lambda d: [
        {
            "role": "user",
            "parts": [{"functionResponse": {"response": {"ok": 1}, "parts": [_gemini(d)]}}],
        }
    ],
    "bedrock": lambda d: _user(_bedrock(d)),
    "bedrock tool": lambda d: _user({"toolResult": {"toolUseId": "c", "content": [_bedrock(d)]}}),
    "ollama": lambda d: [{"role": "user", "content": "What is it?", "images": [d]}],
    "langchain": lambda d: [
        {"type": "human", "content": [{"type": "image", "base64": d, "mime_type": "image/png"}]}
    ],
    "vercel": lambda d: _user(
        {"type": "file", "mediaType": "image/png", "filename": "vendor.png", "url": _url(d)}
    ),
    "inspect": lambda d: _user({"type": "image", "image": _url(d)}),
    "mcp": lambda d: _tool([{"type": "image", "data": d, "mimeType": "image/png"}]),
    "a tool's JSON": lambda d: _tool(json.dumps({"screenshot": d, "title": "Cart"})),
    "a part alone": lambda d: [_anthropic(d)],
    "a data URL": _url,
    "markdown": lambda d: f"Here it is: ![a chart]({_url(d)}) as you asked.",
}


def sent(request):
    """The user's message as texts and base64 images, checked against each API's shape."""
    content, pieces = request.body["messages"][-1]["content"], []
    for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        match part, "/messages" in request.path:
            case {"type": "text", "text": str(text)}, _ if text.strip() and len(part) == 2:
                pieces.append(text)
            case {"type": "image_url", "image_url": {"url": str(url)}}, False:
                prefix, data = url.split(";base64,")
                pieces.append(opened(data))
                assert prefix == f"data:{pieces[-1].get_format_mimetype()}"
            case {"type": "image", "source": {"type": "base64", "data": str(data)}}, True:
                pieces.append(opened(data))
                assert part["source"]["media_type"] == pieces[-1].get_format_mimetype()
            case _:
                raise AssertionError(part)
    return pieces


def colours(request):
    return [it.getpixel((0, 0))[:3] for it in sent(request) if not isinstance(it, str)]


def is_test(request):
    return "test of the connection" in request.content.decode()


def seeing(decide=lambda seen: "pass" if GREEN in seen else "fail", keeps=None, note=0):
    """A server whose model gets the first `keeps` images, and `note` tokens for each other."""

    def answer(request):
        seen = colours(request)
        words = sum(len(it.split()) for it in sent(request) if isinstance(it, str))
        tokens = 30 + words + 85 * len(seen[:keeps]) + note * (len(seen) - len(seen[:keeps]))
        usage = {"prompt_tokens": tokens, "input_tokens": tokens, "output_tokens": 9}
        return Say(decide(seen[:keeps]), fields={"usage": usage})

    return answer
