"""Writes one synthetic conversation in each library's own types. See README.md beside this file."""

import json
from dataclasses import asdict
from pathlib import Path

ASK, THOUGHT, FOUND, FAULT, ANSWER = "Refund me.", "Look first.", "order 7", "card expired", "Your card has expired."
FIND, REFUND = {"user": "ann"}, {"order": 7, "amount": 30}


def dumped(models, **options):
    return [model.model_dump(mode="json", **options) for model in models]


def openai_chat():
    from openai.types.chat import ChatCompletionMessage as Said

    def calls(id, name, arguments):
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return Said(role="assistant", tool_calls=[call]).model_dump()

    return [
        {"role": "user", "content": ASK},
        calls("c1", "find", FIND),
        {"role": "tool", "tool_call_id": "c1", "content": FOUND},
        calls("c2", "refund", REFUND),
        {"role": "tool", "tool_call_id": "c2", "content": FAULT},
        Said(role="assistant", content=ANSWER).model_dump(),
    ]


def openai_responses():
    from openai.types import responses as r

    find = {"call_id": "c1", "name": "find", "arguments": json.dumps(FIND)}
    refund = {"name": "refund", "arguments": json.dumps(REFUND), "server_label": "shop"}
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    return dumped(
        [
            r.EasyInputMessage(role="user", content=ASK),
            r.ResponseReasoningItem(id="r", type="reasoning", summary=[{"type": "summary_text", "text": THOUGHT}]),
            r.ResponseFunctionToolCall(id="f", type="function_call", **find),
            r.ResponseFunctionToolCallOutputItem(
                id="o", type="function_call_output", call_id="c1", output=FOUND, status="completed"
            ),
            r.response_output_item.McpApprovalRequest(id="a", type="mcp_approval_request", **refund),
            r.response_output_item.McpCall(id="m", type="mcp_call", approval_request_id="a", status="failed", **refund),
            r.ResponseOutputMessage(id="t", type="message", role="assistant", status="completed", content=[text]),
        ]
    )


def anthropic():
    from anthropic import types as t

    def said(stop, *blocks):
        usage = {"input_tokens": 1, "output_tokens": 1}
        whole = t.Message(id="m", type="message", role="assistant", model="m", content=blocks, usage=usage)
        return whole.model_dump(mode="json") | {"stop_reason": stop}

    def result(**fields):
        return {"role": "user", "content": [t.ToolResultBlockParam(type="tool_result", **fields)]}

    thinking = t.ThinkingBlock(type="thinking", thinking=THOUGHT, signature="s")
    return [
        {"role": "user", "content": ASK},
        said("tool_use", thinking, t.ToolUseBlock(type="tool_use", id="c1", name="find", input=FIND)),
        result(tool_use_id="c1", content=[{"type": "text", "text": FOUND}]),
        said("tool_use", t.ToolUseBlock(type="tool_use", id="c2", name="refund", input=REFUND)),
        result(tool_use_id="c2", content=FAULT, is_error=True),
        said("end_turn", t.TextBlock(type="text", text=ANSWER)),
    ]


def gemini(**options):
    from google.genai.types import ModelContent, Part, UserContent

    contents = [
        UserContent(ASK),
        ModelContent([Part(text=THOUGHT, thought=True), Part.from_function_call(name="find", args=FIND)]),
        UserContent(Part.from_function_response(name="find", response={"output": FOUND})),
        ModelContent(Part.from_function_call(name="refund", args=REFUND)),
        UserContent(Part.from_function_response(name="refund", response={"error": FAULT})),
        ModelContent(ANSWER),
    ]
    return dumped(contents, **options)


def bedrock():
    """It has no types, so the messages are checked against botocore's model of the service."""
    from botocore.session import get_session
    from botocore.validate import validate_parameters

    def result(id, text, status):
        block = {"toolResult": {"toolUseId": id, "content": [{"text": text}], "status": status}}
        return {"role": "user", "content": [block]}

    thinking = {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": "s"}}}
    messages = [
        {"role": "user", "content": [{"text": ASK}, {"cachePoint": {"type": "default"}}]},
        {"role": "assistant", "content": [thinking, {"toolUse": {"toolUseId": "c1", "name": "find", "input": FIND}}]},
        result("c1", FOUND, "success"),
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c2", "name": "refund", "input": REFUND}}]},
        result("c2", FAULT, "error"),
        {"role": "assistant", "content": [{"text": ANSWER}]},
    ]
    converse = get_session().get_service_model("bedrock-runtime").operation_model("Converse")
    validate_parameters({"modelId": "m", "messages": messages}, converse.input_shape)
    return messages


def langchain():
    from langchain_core.load import dumpd
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

    raw = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": json.dumps(FIND)}}
    block = {"type": "tool_call", "id": "c2", "name": "refund", "args": REFUND}
    messages = [
        HumanMessage(ASK),
        AIMessage([{"type": "reasoning", "reasoning": THOUGHT}], additional_kwargs={"tool_calls": [raw]}),
        ToolMessage(FOUND, tool_call_id="c1", name="find"),
        AIMessage(content_blocks=[block]),
        ToolMessage(FAULT, tool_call_id="c2", status="error"),
        AIMessage(ANSWER, response_metadata={"finish_reason": "stop"}),
    ]
    return {"flat": dumped(messages), "dict": messages_to_dict(messages), "constructor": dumpd(messages)}


def opentelemetry():
    from opentelemetry.util.genai import types as t

    messages = [
        t.InputMessage("user", [t.TextPart(ASK)]),
        t.InputMessage("assistant", [t.ReasoningPart(THOUGHT), t.ToolCallRequestPart(FIND, "find", "c1")]),
        t.InputMessage("tool", [t.ToolCallResponsePart(FOUND, "c1")]),
        t.InputMessage("assistant", [t.ToolCallRequestPart(REFUND, "refund", "c2")]),
        t.InputMessage("tool", [t.ToolCallResponsePart(FAULT, "c2")]),
        t.OutputMessage("assistant", [t.TextPart(ANSWER)], "stop"),
    ]
    return list(map(asdict, messages))


def inspect():
    from inspect_ai.model import ChatMessageAssistant as Said
    from inspect_ai.model import ChatMessageTool, ChatMessageUser, ContentReasoning, ContentText
    from inspect_ai.tool import ToolCall, ToolCallError

    fault = ToolCallError("unknown", FAULT)
    return dumped(
        [
            ChatMessageUser(id="1", content=ASK, source="input"),
            Said(id="2", content=[ContentReasoning(reasoning=THOUGHT)], tool_calls=[ToolCall("c1", "find", FIND)]),
            ChatMessageTool(id="3", content=FOUND, tool_call_id="c1", function="find"),
            Said(id="4", content="", tool_calls=[ToolCall("c2", "refund", REFUND)]),
            ChatMessageTool(id="5", content="", tool_call_id="c2", function="refund", error=fault),
            Said(id="6", content=[ContentText(text=ANSWER)], model="m", source="generate"),
        ]
    )


def deepeval(**options):
    from deepeval.test_case import ToolCall, Turn

    find = ToolCall(name="find", input_parameters=FIND, output=FOUND)
    calls = [find, ToolCall(name="refund", input_parameters=REFUND, output=FAULT)]
    said = Turn(role="assistant", content=ANSWER, tools_called=calls, retrieval_context=["Cards expire."])
    return dumped([Turn(role="user", content=ASK), said], **options)


if __name__ == "__main__":
    forms = {one.__name__: one() for one in (openai_chat, openai_responses, anthropic, gemini, bedrock)}
    forms |= {one.__name__: one() for one in (opentelemetry, inspect, deepeval)}
    forms |= {f"{one.__name__}_camel": one(by_alias=True, exclude_none=True) for one in (gemini, deepeval)}
    forms |= {f"langchain_{name}": messages for name, messages in langchain().items()}
    lines = (json.dumps({"id": name, "messages": messages}) + "\n" for name, messages in forms.items())
    Path(__file__).with_name("python.jsonl").write_text("".join(lines))
