"""Makes calls with Python's SDKs, for the Go tests.

The SDKs take seconds to import, so this is a server. A POST to /NAME has a Target
as its body. The answer is the text that the call got or, with a 502, what it raised.
"""

import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import litellm
import openai
from google import genai

CITY = {"type": "object", "properties": {"city": {"enum": ["Oslo"]}}, "required": ["city"]}
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": CITY}}


@dataclass
class Target:
    url: str
    model: str
    prompt: str
    tokens: int

    def chat(self) -> dict[str, object]:
        """Return the arguments that the chat calls of OpenAI, Anthropic and LiteLLM share."""
        return {
            "model": self.model,
            "messages": [{"role": "user", "content": self.prompt}],
            "max_tokens": self.tokens,
            "extra_body": {"temperature": 0},
        }

    def openai(self) -> openai.OpenAI:
        return openai.OpenAI(base_url=self.url + "/v1", api_key="none", max_retries=0)

    def anthropic(self) -> anthropic.Anthropic:
        return anthropic.Anthropic(base_url=self.url, api_key="none", max_retries=0)

    def gemini(self) -> genai.Client:
        return genai.Client(api_key="none", http_options={"base_url": self.url})

    def litellm(self, provider: str, path: str) -> dict[str, object]:
        return {
            "model": f"{provider}/{self.model}",
            "messages": [{"role": "user", "content": self.prompt}],
            "max_tokens": self.tokens,
            "temperature": 0,
            "api_base": self.url + path,
            "api_key": "none",
            "max_retries": 0,
        }


def join(parts: Iterable[str | None]) -> str:
    return "".join(part or "" for part in parts)


def chat(to: Target) -> str:
    with to.openai() as client:
        return client.chat.completions.create(**to.chat()).choices[0].message.content


def chat_stream(to: Target) -> str:
    with to.openai() as client:
        chunks = client.chat.completions.create(**to.chat(), stream=True)
        return join(choice.delta.content for chunk in chunks for choice in chunk.choices)


def response_stream(to: Target) -> str:
    with to.openai() as client:
        events = client.responses.create(
            model=to.model, input=to.prompt, max_output_tokens=to.tokens, temperature=0, stream=True
        )
        return join(getattr(event, "delta", "") for event in events)


def message_stream(to: Target) -> str:
    with to.anthropic() as client, client.messages.stream(**to.chat()) as stream:
        return join(stream.text_stream)


def gemini_stream(to: Target) -> str:
    with to.gemini() as client:
        chunks = client.models.generate_content_stream(
            model=to.model, contents=to.prompt, config={"max_output_tokens": to.tokens}
        )
        return join(chunk.text for chunk in chunks)


def litellm_stream(to: Target) -> str:
    chunks = litellm.completion(**to.litellm("openai", "/v1"), stream=True)
    return join(chunk.choices[0].delta.content for chunk in chunks)


def litellm_ollama_stream(to: Target) -> str:
    chunks = litellm.completion(**to.litellm("ollama_chat", ""), stream=True)
    return join(chunk.choices[0].delta.content for chunk in chunks)


def chat_tool_stream(to: Target) -> str:
    tools = {"tools": [WEATHER], "tool_choice": "required", "parallel_tool_calls": False}
    with to.openai() as client:
        chunks = client.chat.completions.create(**to.chat(), **tools, stream=True)
        calls = [
            call for c in chunks for choice in c.choices for call in choice.delta.tool_calls or []
        ]
    return join(join([call.function.name, call.function.arguments]) for call in calls)


def message_tool_stream(to: Target) -> str:
    tools = {"tools": [{"name": "weather", "input_schema": CITY}], "tool_choice": {"type": "any"}}
    with to.anthropic() as client, client.messages.stream(**to.chat(), **tools) as stream:
        call = stream.get_final_message().content[-1]
    return call.name + json.dumps(call.input, separators=(",", ":"))


def litellm_tool(to: Target) -> str:
    answer = litellm.completion(
        **to.litellm("openai", "/v1"), tools=[WEATHER], tool_choice="required"
    )
    call = answer.choices[0].message.tool_calls[0].function
    return call.name + call.arguments


def list_openai(to: Target) -> str:
    with to.openai() as client:
        return join(model.id + " " for model in client.models.list())


def list_anthropic(to: Target) -> str:
    with to.anthropic() as client:
        return join(model.display_name + " " for model in client.models.list())


def list_gemini(to: Target) -> str:
    with to.gemini() as client:
        return join(model.name.removeprefix("models/") + " " for model in client.models.list())


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        call: Callable[[Target], str] = globals()[self.path.removeprefix("/")]
        target = Target(**json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        try:
            self.reply(HTTPStatus.OK, call(target))
        except Exception as error:
            self.reply(HTTPStatus.BAD_GATEWAY, f"{type(error).__name__}: {error}")

    def do_GET(self) -> None:
        self.reply(HTTPStatus.OK, "")

    def reply(self, status: HTTPStatus, text: str) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    host, port = sys.argv[1].split(":")
    ThreadingHTTPServer((host, int(port)), Handler).serve_forever()
