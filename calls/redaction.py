"""Keeps what an HTTP request carries out of outputs, errors and logs, even where the server echoes it."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote_plus, urlsplit

from scoregate.calls.endpoint import bare_address, basic_token, is_secret_name, login

_SHORTEST_SECRET, _SHORTEST_WORD = 6, 8
"""A shorter value, or a shorter word or number, may well be part of a right answer."""
_STAND_INS = {"x", "none", "empty", "dummy", "ollama", "lm-studio", "lmstudio", "localhost", "anything", "whatever"}
_STAND_INS |= {"not-needed", "not-required", "placeholder", "sk-no-key-required"}
"""What people give as the key to a server that wants none."""


class Redaction:
    """Answers lose what is known to be secret. Errors, which no scorer reads, also lose whatever might be."""

    def __init__(self, url: str, headers: Mapping[str, str], secrets: Iterable[str]) -> None:
        query = urlsplit(url).query
        named = [*parse_qsl(query), *headers.items()]
        user, password = login(url) or ("", "")
        known = [*secrets, *(value for name, value in named if is_secret_name(name))]
        spellings = _spellings([*known, password or user, basic_token(url) or ""])
        # As the URL itself spells them, which need not be how we would.
        written = {pair: pair.split("=", 1)[-1] for pair in query.split("&")}
        spellings |= {value for value in written.values() if unquote_plus(value) in spellings}
        # A parameter of any name may be a key, and with its name it is no part of an answer.
        pairs = {pair for pair, value in written.items() if value not in spellings and _long([value])}
        doubtful = _spellings(value for _, value in named) | set(written.values())
        self._in_answers = _any_of(_long(spellings) | pairs)
        self._in_errors = _any_of(spellings | _long(doubtful))

    def answer(self, value: Any) -> Any:
        return _hidden(self._in_answers, value)

    def error(self, value: Any) -> Any:
        return _hidden(self._in_errors, value)


@contextmanager
def logged_bare(url: str) -> Iterator[None]:
    """Both HTTP libraries log every request's whole URL, password and query included, where a user has INFO on."""

    def bare(argument: object) -> object:
        shown = bare_address(str(argument)) if type(argument).__name__ == "URL" else None
        return shown if shown and urlsplit(shown).hostname == urlsplit(url).hostname else argument

    def rename(record: logging.LogRecord) -> bool:
        if isinstance(record.args, tuple):
            record.args = tuple(map(bare, record.args))
        return True

    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("httpx", "httpx2")):
            logger.addFilter(rename)
            stack.callback(logger.removeFilter, rename)
        yield


def _spellings(secrets: Iterable[str]) -> set[str]:
    """How a server may echo a value: whole, without its `Bearer`, as one of its cookies, or escaped."""
    plain = set()
    for secret in filter(None, map(str.strip, secrets)):
        plain |= {secret, secret.split()[-1], *_long(re.findall(r"=([^;]+)", secret))}
    plain = {one for one in plain if one.casefold() not in _STAND_INS}
    return {form for one in plain for form in (one, quote(one, safe=""), quote_plus(one), one.replace("/", r"\/"))}


def _long(texts: Iterable[str]) -> set[str]:
    return {
        one for one in texts if len(one) >= (_SHORTEST_WORD if one.isalpha() or one.isdigit() else _SHORTEST_SECRET)
    }


def _any_of(texts: set[str]) -> re.Pattern[str] | None:
    """A short one is not looked for inside words."""
    longest_first, long = sorted(texts, key=len, reverse=True), _long(texts)
    patterns = (re.escape(one) if one in long else rf"(?<!\w){re.escape(one)}(?!\w)" for one in longest_first)
    return re.compile("|".join(patterns)) if texts else None


def _hidden(secrets: re.Pattern[str] | None, value: Any) -> Any:
    """Text, or JSON once it is parsed, so that no way of escaping can let a secret through."""
    if secrets is None:
        return value
    if isinstance(value, dict):
        return {_hidden(secrets, key): _hidden(secrets, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_hidden(secrets, inner) for inner in value]
    return secrets.sub("[redacted]", value) if isinstance(value, str) else value
