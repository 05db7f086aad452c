"""Holds the requests of the built-in agent, and the scripted calls that it answered, to the SDKs' own types."""

import collections.abc
import json
import sys
import types
import typing

import anthropic.types
import anthropic.types.beta
import openai.types.responses as responses
import pydantic
import typing_extensions
from anthropic.types.computer_member_name import ComputerMemberName
from openai.types.responses.computer_action import ComputerAction


def fits(value, kind):
    """Stricter than pydantic, which lets unknown keys through and does not look into an Iterable."""
    origin, arguments = typing_extensions.get_origin(kind), typing_extensions.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, one) for one in arguments)
    if origin in (typing.Literal, typing_extensions.Literal):
        return value in arguments
    if typing_extensions.is_typeddict(kind):
        keys, marked = (typing_extensions.get_type_hints(kind, include_extras=extras) for extras in (False, True))
        required = {key for key in marked if typing_extensions.get_origin(marked[key]) is typing_extensions.Required}
        known = isinstance(value, dict) and required <= value.keys() <= keys.keys()
        return known and all(fits(value[key], keys[key]) for key in value)
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        return isinstance(value, list) and all(fits(one, arguments[0]) for one in value)
    return isinstance(value, origin or kind)


tool, given = sys.argv[1], json.load(sys.stdin)
if tool == "openai":
    request_kind = responses.response_create_params.ResponseCreateParamsNonStreaming
    calls = [responses.ResponseComputerToolCall.model_validate(call) for call in given["calls"]]
    every = typing.get_args(typing.get_args(ComputerAction)[0])
    assert {type(action) for call in calls for action in call.actions or []} == set(every)
elif tool == "toolset":
    request_kind = anthropic.types.message_create_params.MessageCreateParamsNonStreaming
    calls = [pydantic.TypeAdapter(anthropic.types.ComputerToolUseBlock).validate_python(c) for c in given["calls"]]
    assert {call.name for call in calls} == set(typing.get_args(ComputerMemberName))
else:
    request_kind = anthropic.types.beta.message_create_params.MessageCreateParamsNonStreaming
    assert given["beta"] in typing.get_args(typing.get_args(anthropic.types.AnthropicBetaParam)[1])
assert fits(given["request"], request_kind), json.dumps(given["request"])[:3000]
assert not fits({**given["request"], "tools": [{"type": "computer_0"}]}, request_kind)
