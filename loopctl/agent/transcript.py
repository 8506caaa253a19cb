"""A run's conversations, read back from its journal."""

from collections.abc import Iterator

from loopctl.record.journal import Journal

_ROLES = {"subagent": "subagent", "judge": "judge", "check": "checker", "triage": "triage"}


def lines_of(journal: Journal) -> Iterator[tuple[str, str]]:
    """Each message in order, with a heading that says whose it is."""
    for key, entry in journal.entries():
        parts, value = key.split("/"), entry.value
        speaker = next((role for part, role in _ROLES.items() if part in parts), "maker")
        speaker += f" {parts[parts.index('member') + 1]}" if "member" in parts else ""
        speaker += f" ({parts[0]})" if parts[0].startswith("item ") else ""
        if "role" in value and "hint" not in parts:
            yield f"loopctl → {speaker}" + (" (system)" if value["role"] == "system" else ""), value["text"]
        elif parts[-1] == "reply":
            message = value["message"]
            functions = (call["function"] for call in message.get("tool_calls") or [])
            calls = [f"{function['name']}({function.get('arguments', '')})" for function in functions]
            text = "\n".join(filter(None, [message.get("content"), *calls]))
            yield speaker, text or f"(nothing; {value['finish'].replace('_', ' ')})"
        elif parts[-2:-1] == ["tool"]:
            yield f"tool → {speaker}", value["text"]
        elif parts[-1] == "agent":
            yield f"{speaker} (coding agent)", "\n".join([*value["steps"], value["error"] or value["answer"]])
        elif parts[-1] == "command":
            yield "maker (command)", value["answer"]
