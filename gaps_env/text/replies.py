"""Finding the answer in a model's reply."""

import re
from collections.abc import Mapping
from typing import Any

from ..checks import InputError
from ..lines import MAX_TEXT

MAX_REPLY = MAX_TEXT
"""The most characters in a reply. A longer one scores 0."""
NO_ANSWER = "it has no <answer>...</answer> after its thinking"
CUT_OFF = f"{NO_ANSWER}, and seems cut off"
NO_TEXT = "it is neither text nor a chat message with text from the assistant"

_THINKING = "think|thinking|thought|reasoning|seed:think"
_MARK = re.compile(
    rf"(?P<think><\s*+(?:{_THINKING})\s*+>|\[THINK\]|◁think▷"
    r"|<\|begin_of_thought\|>|<\|channel\|>analysis)"
    rf"|(?P<thought><\s*+/\s*+(?:{_THINKING})\s*+>|\[/THINK\]|◁/think▷"
    r"|<\|end_of_thought\|>|<\|channel\|>final)"
    r"|(?P<answer><\s*+answer\s*+>)|(?P<answered><\s*+/\s*+answer\s*+>)",
    re.IGNORECASE | re.ASCII,
)


def answer_in(reply: Any) -> str:
    """What stands in the last answer tags outside the thinking, or an `InputError`."""
    text = _text_of(reply)
    if len(text) > MAX_REPLY:
        raise InputError(f"it is longer than the limit of {MAX_REPLY:,} characters")
    answer = start = None
    is_thinking = False
    for mark in _MARK.finditer(text):
        match mark.lastgroup:
            case "think":
                is_thinking = True
            case "thought":  # its opening mark may be in the chat template
                answer = start = None
                is_thinking = False
            case "answer" if not is_thinking:
                start = mark.end()
            case "answered" if not is_thinking and start is not None:
                answer = text[start : mark.start()]
                start = None
    if answer is None and start is not None and not is_thinking:
        return text[start:]  # a server drops the closing tag if that is its stop string
    if answer is None:
        raise InputError(CUT_OFF if is_thinking else NO_ANSWER)
    return answer


def _text_of(reply: Any) -> str:
    """Of a chat, only the model's last message counts: a prompt may hold an answer too."""
    if isinstance(reply, str):
        return reply
    messages = reply if isinstance(reply, list | tuple) else [reply]
    own = [
        message for message in messages if _field(message, "role") in ("assistant", "model", None)
    ]
    content = _field(own[-1], "content") if own else None
    if isinstance(content, list | tuple):
        content = "".join(map(_text_of_part, content))
    if not isinstance(content, str):
        raise InputError(NO_TEXT)
    return content


def _text_of_part(part: Any) -> str:
    """Parts that hold reasoning, pictures or calls of tools give nothing."""
    is_text = _field(part, "type") in ("text", "output_text", None)
    text = _field(part, "text") if is_text and not isinstance(part, str) else part
    return text if isinstance(text, str) else ""


def _field(message: Any, name: str) -> Any:
    """Libraries keep messages as dicts or as objects."""
    value = message.get(name) if isinstance(message, Mapping) else getattr(message, name, None)
    return value if isinstance(value, str | list | tuple) else None
