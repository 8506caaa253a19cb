"""Keeping the secrets this process can see out of prompts, commits and the record."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from dotenv import dotenv_values
from pydantic import BaseModel

MARK = "[redacted:"

_SECRET_NAME = re.compile(
    r"""(?! GIT_CONFIG_KEY | .*_(MODEL|NAME|HEADER|TYPE|PATH|FILE|DIR|PREFIX|ALGORITHM|FIELD|BACKEND|CLASS)$ )
        .*( (KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|WEBHOOK)S?(_|\d|$)
          | (_|^)(PASS|AUTH|AUTHORIZATION|COOKIE|DSN|PAT)$ | _PWD$ )""",
    re.VERBOSE | re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{24,}")
# Masking `postgres`, `changeme` or a key file's path would garble ordinary code and protect nothing.
_ORDINARY = re.compile(r".{,7}|[a-z]{,11}|\d{,11}|[~.]?/[\w.-]+(/[\w.-]+)*\.\w+|https?://[\w.:-]+/?")
_KEY_SHAPES = re.compile(
    r"""\bgh[pousr]_\w{30,} | \bgithub_pat_\w{30,} | \bsk-(?=[\w-]*\d)[\w-]{20,} | \b[rs]k_live_\w{16,}
      | \b(AKIA|ASIA)[0-9A-Z]{16}\b | \bAIza[\w-]{35} | \bxox[abprs]-[\w-]{10,} | \bglpat-[\w-]{20,}
      | \bnpm_[A-Za-z0-9]{36} | \bpypi-[\w-]{50,} | hooks\.slack\.com/services/\S+
      | -----BEGIN[A-Z ]*PRIVATE\ KEY-----(?s:.*?)(-----END[A-Z ]*-----|\Z)""",
    re.VERBOSE,
)
_TEMPLATES = (".example", ".sample", ".template", ".dist")

Record = TypeVar("Record", bound=BaseModel)


class Redactor:
    """Replaces exact, known values. Guessing from shape would mangle the test fixtures a maker edits."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._names = dict(secrets)

    @classmethod
    def for_checkout(cls, root: Path, named: Iterable[str] = ()) -> "Redactor":
        """Knows the environment's secrets, the variables `named`, and what the .env files hold."""
        secrets = dict(_secrets(os.environ, named=set(named)))
        for path in (*root.glob(".env*"), *root.glob("*/.env*")):
            if os.path.isfile(path) and os.access(path, os.R_OK) and not path.name.endswith(_TEMPLATES):  # noqa: PTH113
                values = dotenv_values(path, interpolate=False, encoding="latin-1")
                random = {name for name, value in values.items() if _RANDOM.fullmatch(value or "")}
                secrets.update(_secrets(values, named=random))
        return cls(secrets)

    def __call__(self, text: str) -> str:
        for secret in sorted(self._names, key=len, reverse=True):
            text = text.replace(secret, f"{MARK}{self._names[secret]}]")
        return text

    def record(self, record: Record) -> Record:
        return record.model_validate(self.data(record.model_dump()))

    def data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.data(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.data(each) for each in value]
        return self.for_publishing(value) if isinstance(value, str) else value

    def learn(self, name: str, secret: str) -> None:
        if len(secret) >= 8:
            self._names = self._names | {secret: name}

    def secret_in(self, text: str) -> str | None:
        """For text about to be published, where a secret's shape is enough to refuse it."""
        if MARK in self(text):
            return "a secret from the environment"
        return "what looks like a key or a token" if _KEY_SHAPES.search(text) else None

    def for_publishing(self, text: str) -> str:
        """For what goes into git or out of it. File names and arguments can hold bytes that are not text."""
        return _KEY_SHAPES.sub(f"{MARK}key]", self(text)).encode(errors="replace").decode()

    def found_in(self, content: bytes) -> set[str]:
        """The names of the secrets that `content` holds."""
        return {name for secret, name in self._names.items() if os.fsencode(secret) in content}


def _secrets(variables: Mapping[str, str | None], named: set[str]) -> Iterator[tuple[str, str]]:
    for name, value in variables.items():
        value = (value or "").strip()
        is_secret = name in named or _SECRET_NAME.match(name)
        candidates = [value] if is_secret else []
        for secret in candidates + _URL_PASSWORD.findall(value):
            if not _ORDINARY.fullmatch(secret):
                yield secret, name
