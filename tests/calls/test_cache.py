import json

import pytest

from scoregate.calls.cache import ReplyCache, request_key
from scoregate.core.store.folder import Folder

KEY, OTHER = request_key("here", "{}", 1), request_key("here", "{}", 2)
REPLY = {"choices": [{"message": {"content": "göod"}, "logprob": -0.1}]}


@pytest.fixture
def stored(tmp_path):
    cache = ReplyCache(Folder.at(tmp_path))
    cache.put(KEY, REPLY)
    return cache, next(tmp_path.rglob("*.json"))


def test_the_key_covers_endpoint_request_and_sample():
    assert len({KEY, OTHER, request_key("there", "{}", 1), request_key("here", '{"seed":1}', 1)}) == 4


@pytest.mark.parametrize("reply", [REPLY, {"whole": 2.0, "tiny": 1e-6, "huge": 1e20}])
def test_a_formatter_does_not_spoil_a_committed_entry(stored, reply):
    cache, file = stored
    cache.put(KEY, reply)
    file.write_text(json.dumps(json.loads(file.read_bytes()), indent=4))
    assert cache.found([KEY, OTHER]) == {KEY: reply}


@pytest.mark.parametrize(
    "damage",
    [lambda entry: entry[:40], lambda entry: b"", lambda entry: b"[]", lambda entry: entry.replace(b"od", b"o")],
)
def test_a_damaged_entry_is_a_miss(stored, damage):
    cache, file = stored
    file.write_bytes(damage(file.read_bytes()))
    assert cache.get(KEY) is None


def test_an_entry_under_another_requests_name_is_a_miss(stored, tmp_path):
    cache, file = stored
    cache.put(OTHER, {})
    next(other for other in tmp_path.rglob("*.json") if other != file).write_bytes(file.read_bytes())
    assert cache.get(OTHER) is None


def test_a_remote_store_holds_replies_too(tmp_path):
    cache = ReplyCache(Folder.at(f"memory://{tmp_path.name}"))
    cache.put(KEY, REPLY)
    assert cache.found([OTHER, KEY]) == {KEY: REPLY}
