"""The conversations whose prompts are recorded."""

import json
from dataclasses import dataclass

from files import Json


@dataclass(frozen=True)
class Chat:
    name: str
    messages: list[Json]
    tools: list[Json] | None = None

    def survives_in(self, prompt: str) -> bool:
        """Whether the prompt holds every part of the chat. Templates may trim a text or quote it as JSON."""
        parts = [tool["function"]["description"] for tool in self.tools or []]
        for message in self.messages:
            parts.append(message["content"].strip())
            parts += [call["function"]["arguments"]["site"] for call in message.get("tool_calls", [])]
        return all(part in prompt or json.dumps(part, ensure_ascii=False)[1:-1] in prompt for part in parts)


def _say(role: str, content: str) -> Json:
    return {"role": role, "content": content}


def _calls(*calls: tuple[str, str, Json], content: str = "") -> Json:
    listed = [{"id": key, "type": "function", "function": {"name": name, "arguments": a}} for key, name, a in calls]
    return {"role": "assistant", "content": content, "tool_calls": listed}


def _result(key: str, content: str) -> Json:
    return {"role": "tool", "tool_call_id": key, "content": content}


def _tool(name: str, description: str, **properties: Json) -> Json:
    parameters = {"type": "object", "properties": properties, "required": ["site"]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


# Unsorted keys, HTML characters, non-ASCII text and empty containers are where `tojson` filters differ.
_RAIN = _tool("rain", "A site's rain & snow, if <5 °C", site={"type": "string"})
_PLANT = _tool("plant", "Order saplings", site={"type": "string"}, plan={"type": "object", "properties": {}})
_PLAN = {"rows": [{"kind": 'hazel "生垣"', "count": 12}], "gap": 0.5, "depth": 2.0, "staked": True, "by": None, "x": []}

_SYSTEM = _say("system", "Answer as a farmer would.")
_ASK_RAIN = _say("user", "Is it wet out there?")
_MILL = ("a1B2c3D4e", "rain", {"site": "Mill Lane"})

CHATS = [
    Chat("user", [_say("user", "When does the blackthorn flower?")]),
    Chat("system", [_SYSTEM, _say("user", "It's 1250 metres long, and WE'VE cut it since 2019.")]),
    Chat(
        "turns",
        [
            _SYSTEM,
            _say("user", "Name a tree."),
            _say("assistant", "Hazel."),
            _say("user", "And another?"),
            _say("assistant", "Holly, I'd say."),
            _say("user", "Which is taller?"),
        ],
    ),
    Chat(
        "whitespace",
        [
            _say("system", "\n Be brief.  "),
            _say("user", "  the first\r\nthe second\r\n\r\n\tthe third    12 \n"),
            _say("assistant", "\n\n  Noted. \t"),
            _say("user", "\n\nthe last\u00a0one \u3000"),
        ],
    ),
    Chat("unicode", [_say("user", "生垣はどこ？ 树篱 울타리 🌳👩\u200d🌾 café cafe\u0301 ½ ٣")]),
    Chat("quotes", [_say("user", 'She said "it\'s \'fine\'" in C:\\new\\"x" \\n {{ 1 }} {% if %} <b>&amp;')]),
    Chat("tools", [_ASK_RAIN], [_RAIN, _PLANT]),
    Chat("tools-system", [_SYSTEM, _ASK_RAIN], [_RAIN]),
    Chat(
        "call",
        [
            _say("user", "Fill the gap."),
            _calls(("Zx9Yw8Vu7", "plant", {"site": "Long Acre", "plan": _PLAN})),
            _result("Zx9Yw8Vu7", '{"ordered": 12, "note": "café\\n"}'),
        ],
        [_PLANT],
    ),
    Chat(
        "call-with-text",
        [_ASK_RAIN, _calls(_MILL, content="I will look."), _result(_MILL[0], "4 mm")],
        [_RAIN],
    ),
    Chat(
        "parallel-calls",
        [
            _ASK_RAIN,
            _calls(_MILL, ("f5G6h7I8j", "rain", {"site": "Top Field"})),
            _result(_MILL[0], "4 mm"),
            _result("f5G6h7I8j", "no rain"),
            _say("assistant", "Only by the mill."),
            _say("user", "Thanks."),
        ],
        [_RAIN],
    ),
]
