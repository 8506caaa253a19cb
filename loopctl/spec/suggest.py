"""Guessing what a word that we do not know was meant to be."""

import difflib
import re
from collections.abc import Collection

# What other tools call the same thing. A word may stand for different things in different places.
_SYNONYMS = {
    "goal": "objective task prompt description",
    "inputs": "vars variables args arguments parameters params",
    "model": "llm engine",
    "maker": "worker executor agent",
    "instructions": "prompt system system_prompt",
    "context": "files skills skill",
    "verification": "verify verifier checks check checker validation tests test evaluator done_when",
    "run": "command cmd shell script bash exec test",
    "agent": "criteria llm judge rubric review prompt checker",
    "times": "repeat repeats runs count",
    "timeout": "max_time time_limit timeout_seconds timeout_minutes",
    "report": "junit junit_xml",
    "name": "id title label model",
    "memory": "state state_file memory_file notes",
    "file": "path",
    "budget": "limits limit breakers circuit_breaker circuit_breakers guardrails",
    "max_turns": "max_iterations max_iters max_iter iterations max_attempts attempts max_loops max_rounds"
    " max_retries retries turns",
    "max_stalled_turns": "patience stall_limit max_no_progress no_progress",
    "max_steps": "max_calls max_tool_calls step_limit steps",
    "max_cost_usd": "max_cost cost cost_limit max_usd usd max_spend max_budget max_budget_usd max_dollars",
    "max_tokens": "tokens token_limit token_budget",
    "max_time": "timeout time time_limit max_duration duration max_runtime max_minutes max_seconds deadline",
    "max_daily_cost_usd": "daily_cap daily_budget daily_limit max_daily_cost",
    "max_failed_runs": "max_failures max_consecutive_failures",
    "max_output_tokens": "max_tokens max_completion_tokens",
    "api_base": "base_url url endpoint",
    "api_key_env": "api_key key token",
    "price": "cost pricing",
    "setup": "install prepare before",
    "editable": "allow allowed writable allowed_paths",
    "protected": "readonly read_only deny frozen",
    "copy": "copy_files include",
    "env": "environment",
    "trigger": "on schedule cron",
    "schedule": "cron",
    "human": "approval approve manual person",
    "items": "queue source sources",
    "github_issues": "issues",
    "github_pulls": "pulls pull_requests prs",
    "parallel": "concurrency workers",
    "max": "limit max_items",
    "publish": "outputs output safe_outputs",
    "pull_request": "pr open_pr",
    "handoff": "escalate escalation on_failure",
    "observe": "dry_run observation",
    "none": "false off no",
    "auto": "true on yes",
    "bubblewrap": "bwrap",
    "read_file": "read cat view",
    "search": "grep glob find",
    "write_file": "write create_file",
    "edit_file": "edit patch str_replace",
    "bash": "shell sh terminal run exec run_command",
}


def same_meaning(word: str, choices: Collection[str]) -> str | None:
    """The choice that is `word` in another style (maxTurns, max-turns) or by another name."""
    word = _snake_case(word)
    if word in choices:
        return word
    return next((choice for choice in choices if word in _SYNONYMS.get(choice, "").split()), None)


def closest(word: str, choices: Collection[str]) -> str | None:
    """The choice that `word` means, or is a misspelling of."""
    if same := same_meaning(word, choices):
        return same
    meanings = {synonym: choice for choice in choices for synonym in _SYNONYMS.get(choice, "").split()}
    own_names = {choice: choice for choice in choices}
    for names, cutoff in ((meanings | own_names, 0.85), (own_names, 0.72)):
        if matches := difflib.get_close_matches(_snake_case(word), names, n=1, cutoff=cutoff):
            return names[matches[0]]
    return None


def did_you_mean(word: str, choices: Collection[str]) -> str | None:
    choice = closest(word, choices)
    return choice and f"did you mean `{choice}`?"


def _snake_case(word: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-\s]", "_", word[:80].strip()).lower()
