"""Small chat templates that write calls to tools as the real ones of each family do."""

from chat_models import CLOSE, END, OPEN, make_model

TOOL_LIST = "{% for tool in tools or [] %}{{ tool.function.name }}{% endfor %}"
JSON_CALL = '{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}'
QUOTED = '{% if value is string %}<|"|>{{ value }}<|"|>{% else %}{{ value | tojson }}{% endif %}'

# What goes before the calls, each call, what goes after them, and the special tokens.
FORMATS = {
    "hermes": ("", f"<tool_call>\n{JSON_CALL}\n</tool_call>", "", []),
    "qwen-xml": (
        "",
        "<tool_call>\n<function={{ f.name }}>\n{% for key, value in f.arguments | items %}"
        "<parameter={{ key }}>\n{{ value }}\n</parameter>\n{% endfor %}</function>\n</tool_call>",
        "",
        ["<tool_call>", "</tool_call>"],
    ),
    "llama-3": ("", JSON_CALL.replace('"arguments"', '"parameters"'), "", ["<|python_tag|>"]),
    "mistral-list": ("[TOOL_CALLS][", JSON_CALL, "]", ["[TOOL_CALLS]"]),
    "mistral-args": (
        "",
        "[TOOL_CALLS]{{ f.name }}[CALL_ID]{{ call.id }}[ARGS]{{ f.arguments | tojson }}",
        "",
        ["[TOOL_CALLS]", "[CALL_ID]", "[ARGS]"],
    ),
    "gemma-4": (
        "",
        "<|tool_call>call:{{ f.name }}{{ '{' }}{% for key, value in f.arguments | dictsort %}"
        "{{ key }}:" + QUOTED + "{{ '' if loop.last else ',' }}{% endfor %}}<tool_call|>",
        "",
        ["<|tool_call>", "<tool_call|>", '<|"|>'],
    ),
}

GRANITE = (
    f"Answer with <|tool_call|> followed by a JSON list.{TOOL_LIST}"
    "{% for message in messages %}{{ message.content }}<|im_end|>{% endfor %}"
)
HARMONY = (
    f"{TOOL_LIST}"
    "{% for message in messages %}<|start|>{{ message.role }}{% if message.tool_calls %}"
    "{% set f = message.tool_calls[0].function %}"
    " to=functions.{{ f.name }}<|channel|>commentary json<|message|>{{ f.arguments | tojson }}"
    "<|call|>{% elif message.role == 'assistant' %}{% if message.thinking %}"
    "<|channel|>analysis<|message|>{{ message.thinking }}<|end|><|start|>assistant{% endif %}"
    "<|channel|>final<|message|>{{ message.content }}<|return|>"
    "{% else %}<|message|>{{ message.content }}<|end|>{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant{% endif %}"
)
HARMONY_TOKENS = [
    f"<|{word}|>" for word in ["start", "end", "channel", "message", "constrain", "call", "return"]
]
NAMES = [*FORMATS, "granite-3", "harmony"]


def template_of(name, tool_list=TOOL_LIST):
    before, call, after, _ = FORMATS[name]
    return (
        tool_list
        + "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}"
        + "{% if message.tool_calls %}"
        + before
        + "{% for call in message.tool_calls %}{% set f = call.function %}"
        + call
        + "{% endfor %}"
        + after
        + "{% endif %}<|im_end|>\n{% endfor %}"
        + "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )


def make_tool_model(folder, name):
    if name == "harmony":
        return make_model(folder, HARMONY, [END, *HARMONY_TOKENS], ["<|call|>", "<|return|>"])
    if name == "granite-3":
        return make_model(folder, GRANITE, [END, OPEN, CLOSE, "<|tool_call|>"])
    return make_model(folder, template_of(name), [END, OPEN, CLOSE, *FORMATS[name][3]])


def make_thinking_tool_model(folder, name, opening, closing, markers):
    """Its template writes a message's thinking between `opening` and `closing`."""
    content = "{{ message.content }}"
    thought = opening + "{{ message.reasoning_content }}" + closing
    thinking = "{% if message.reasoning_content %}" + thought + "{% endif %}"
    template = template_of(name).replace(content, thinking + content)
    return make_model(folder, template, [END, OPEN, CLOSE, *FORMATS[name][3], *markers])
