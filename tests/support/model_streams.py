"""The streaming wire formats, which coding agents use. Each function gives a reply's events."""

import json


def anthropic(message):
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty, delta = (
                {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        else:
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"]},
        "usage": message["usage"],
    }
    yield {"type": "message_stop"}


def responses(reply, request):
    text = {"type": "output_text", "text": reply.text, "annotations": []}
    items = [{"type": "message", "id": "msg", "role": "assistant", "content": [text]}] if reply.text else []
    items += [
        {
            "type": "function_call",
            "call_id": f"call_{request.step}",
            "name": name,
            "arguments": json.dumps(given),
        }
        for name, given in reply.calls.items()
    ]
    usage = dict(zip(("input_tokens", "output_tokens"), request.usage, strict=True))
    yield {"type": "response.created", "response": {"id": "r"}}
    yield from ({"type": "response.output_item.done", "item": item} for item in items)
    whole = {"id": "r", "usage": usage | {"total_tokens": sum(request.usage)}}
    yield {"type": "response.completed", "response": whole}


def gemini(reply, request):
    parts = [{"text": reply.text}] if reply.text else []
    parts += [{"functionCall": {"name": name, "args": given}} for name, given in reply.calls.items()]
    usage = dict(zip(("promptTokenCount", "candidatesTokenCount"), request.usage, strict=True))
    yield {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage | {"totalTokenCount": sum(request.usage)},
    }


def as_sse(events):
    def heading(event):
        return f"event: {event['type']}\n" if "type" in event else ""

    return "".join(f"{heading(event)}data: {json.dumps(event)}\n\n" for event in events).encode()
