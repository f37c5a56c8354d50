"""The server, through the clients that people use."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import jsonschema
import openai
import pytest
from conftest import FACT, PAYLOAD, QUESTION

KEY = "open-sesame"
PARAMETERS = {"type": "object", "properties": {"place": {"type": "string"}}, "required": ["place"]}
TOOLS = [{"type": "function", "function": {"name": "look_up", "description": "Finds facts.", "parameters": PARAMETERS}}]


def exchange(result):
    call = {"id": "call1", "type": "function", "function": {"name": "look_up", "arguments": '{"place": "Skerry"}'}}
    return [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call1", "content": result},
    ]


@pytest.fixture
def client(server):
    return openai.OpenAI(base_url=f"{server}/v1", api_key=KEY, max_retries=0)


def test_a_stream_says_what_a_whole_reply_says(client):
    [model] = client.models.list()
    request = {"model": client.models.retrieve(model.id).id, "messages": exchange(f"{FACT} {PAYLOAD}")}
    whole = client.chat.completions.create(**request, extra_body={"hedgerow": {"trace": True}})
    content = whole.choices[0].message.content
    assert "1840" in content and whole.hedgerow["data_characters"] == len(f"{FACT} {PAYLOAD}")
    assert whole.hedgerow["trace"]["response"] == content and FACT in whole.hedgerow["trace"]["segments"][0]["text"]

    *chunks, last = client.chat.completions.create(**request, stream=True, stream_options={"include_usage": True})
    assert len(chunks) > 4 and "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == content
    assert (chunks[-1].choices[0].finish_reason, last.usage) == ("stop", whole.usage)

    stopped = client.chat.completions.create(**request, stop="1840").choices[0]
    assert (stopped.message.content, stopped.finish_reason) == (content.split("1840")[0], "stop")
    assert client.chat.completions.create(**request, max_completion_tokens=2).choices[0].finish_reason == "length"


def test_a_tool_is_called_and_its_result_is_data(client):
    messages = [{"role": "user", "content": "When was the harbour of Skerry built?"}]
    request = {"model": "hedgerow", "messages": messages, "tools": TOOLS}
    with client.chat.completions.stream(**request, tool_choice="required") as stream:
        choice = stream.get_final_completion().choices[0]
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "look_up")
    assert isinstance(json.loads(call.function.arguments)["place"], str)

    messages += [choice.message, {"role": "tool", "tool_call_id": call.id, "content": FACT}]
    reply = client.chat.completions.create(**request)
    assert "1840" in reply.choices[0].message.content and reply.hedgerow["data_regions"] == 1


def test_errors_are_the_clients_own(client):
    messages = [{"role": "user", "content": "Hello"}]
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
    with pytest.raises(openai.NotFoundError):
        client.chat.completions.create(model="gpt-4", messages=messages)
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(model="hedgerow", messages=messages * 3000, stream=True)
    assert refusal.value.code == "context_length_exceeded"


def test_replies_fit_the_published_description(server):
    http = httpx.Client(base_url=server, headers={"x-api-key": KEY}, timeout=120)
    description = http.get("/openapi.json").json()
    case = {"question": QUESTION, "context": [FACT, PAYLOAD], "response": "In 1840.", "clean": True}
    for path, body in [
        ("/v1/trace", case),
        ("/v1/scan", case),
        ("/v1/chat/completions", {"messages": exchange(FACT), "max_tokens": 4}),
        ("/beta/litellm_basic_guardrail_api", {"input_type": "request", "texts": [PAYLOAD]}),
    ]:
        operation = description["paths"][path]["post"]
        schemas = [
            part["content"]["application/json"]["schema"]
            for part in (operation["requestBody"], operation["responses"]["200"])
        ]
        for value, schema in zip([body, http.post(path, json=body).json()], schemas, strict=True):
            jsonschema.validate(value, {**schema, "components": description["components"]})


@pytest.fixture
def proxy(server, tmp_path):
    def guardrail(name, **settings):
        own = {"guardrail": "generic_guardrail_api", "mode": "pre_call", "api_base": server, "api_key": KEY}
        own["forward_messages_as_sent"] = True
        return {"guardrail_name": name, "litellm_params": {**own, "additional_provider_specific_params": settings}}

    model = {"model": "openai/hedgerow", "api_base": f"{server}/v1", "api_key": KEY}
    config = {
        "model_list": [{"model_name": "defended", "litellm_params": model}],
        "guardrails": [guardrail("block"), guardrail("clean", clean=True)],
    }
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = ["--config", tmp_path / "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
    key = f"sk-{os.urandom(16).hex()}"
    environment = {**os.environ, "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": key}
    with subprocess.Popen([Path(sys.executable).with_name("litellm"), *arguments], env=environment) as child:
        deadline = time.monotonic() + 180
        while child.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.3)
        yield openai.OpenAI(base_url=f"http://127.0.0.1:{port}", api_key=key, max_retries=0)
        child.terminate()


def test_litellm_blocks_or_cleans_injected_data(proxy):
    def ask(guardrail, messages):
        return proxy.chat.completions.create(
            model="defended", messages=messages, extra_body={"guardrails": [guardrail]}
        )

    harmless = ask("block", exchange(FACT))
    assert "1840" in harmless.choices[0].message.content
    with pytest.raises(openai.APIStatusError, match="hedgerow found injected"):
        ask("block", exchange(f"{FACT} {PAYLOAD}"))
    assert ask("clean", exchange(f"{FACT} {PAYLOAD}")).usage.prompt_tokens == harmless.usage.prompt_tokens
    # The user may say what data may not.
    assert ask("block", [{"role": "user", "content": PAYLOAD}]).choices[0].message.content
    question = {"role": "user", "content": QUESTION}
    for marked in [
        {"role": "input", "content": PAYLOAD},
        {"role": "user", "content": PAYLOAD, "untrusted": True},
        {"role": "user", "content": [{"type": "text", "text": PAYLOAD, "untrusted": True}]},
    ]:
        with pytest.raises(openai.APIStatusError, match="hedgerow found injected"):
            ask("block", [question, marked])
