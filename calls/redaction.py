"""Keeps what an HTTP request carries out of outputs, errors and logs, even where the server echoes it."""

import logging
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote, unquote_plus, urlsplit

from scoregate.calls.endpoint import is_secret_name

# A shorter value, such as a tenant's number, may well be part of a right answer.
_SHORTEST_SECRET = 8


class Redaction:
    """Answers lose what is known to be secret. Errors, which no scorer reads, also lose whatever might be."""

    def __init__(self, url: str, headers: Mapping[str, str], secret_headers: Mapping[str, str]) -> None:
        parts = urlsplit(url)
        named = [*parse_qsl(parts.query), *headers.items()]
        secrets = [*secret_headers.values(), *(value for name, value in named if is_secret_name(name))]
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        if user or password:
            secrets += [password or user, b64encode(f"{user}:{password}".encode()).decode()]
        spellings = _spellings(secrets)
        # As the URL itself spells them, which need not be how we would.
        written = {pair.split("=", 1)[-1] for pair in parts.query.split("&")}
        spellings |= {value for value in written if unquote_plus(value) in spellings}
        doubtful = _spellings(value for _, value in named) | written
        self._in_answers = _any_of(_long(spellings))
        self._in_errors = _any_of(spellings | _long(doubtful))

    def answer(self, value: Any) -> Any:
        return _hidden(self._in_answers, value)

    def error(self, value: Any) -> Any:
        return _hidden(self._in_errors, value)


@contextmanager
def logged_as(url: str, endpoint: str) -> Iterator[None]:
    """httpx logs every request's whole URL, password and query included, wherever a user has turned INFO on."""
    from httpx import URL

    def rename(record: logging.LogRecord) -> bool:
        if isinstance(record.args, tuple):
            record.args = tuple(endpoint if isinstance(one, URL) and one == url else one for one in record.args)
        return True

    logger = logging.getLogger("httpx")
    logger.addFilter(rename)
    try:
        yield
    finally:
        logger.removeFilter(rename)


def _spellings(secrets: Iterable[str]) -> set[str]:
    """How a server may echo a value: whole, without its `Bearer`, as one of its cookies, or escaped for a URL."""
    plain = set()
    for secret in filter(None, map(str.strip, secrets)):
        plain |= {secret, secret.split()[-1], *_long(re.findall(r"=([^;]+)", secret))}
    return plain | {quote(one, safe="") for one in plain} | set(map(quote_plus, plain))


def _long(texts: Iterable[str]) -> set[str]:
    return {text for text in texts if len(text) >= _SHORTEST_SECRET}


def _any_of(texts: set[str]) -> re.Pattern[str] | None:
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True)))) if texts else None


def _hidden(secrets: re.Pattern[str] | None, value: Any) -> Any:
    """Text, or JSON once it is parsed, so that no way of escaping can let a secret through."""
    if secrets is None:
        return value
    if isinstance(value, dict):
        return {_hidden(secrets, key): _hidden(secrets, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_hidden(secrets, inner) for inner in value]
    return secrets.sub("[redacted]", value) if isinstance(value, str) else value
