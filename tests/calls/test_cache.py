import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoregate.calls import cache as cache_module
from scoregate.calls.cache import CacheWriter, ReplyCache, request_key
from scoregate.calls.replies import Reply
from scoregate.core.store.folder import Folder
from scoregate.core.store.store import new_id
from tests.support.chat_server import says

KEY, OTHER = request_key("here", "{}", 1), request_key("here", "{}", 2)
REPLY = Reply({"choices": [{"message": {"content": "göod"}, "logprob": -0.1}]})


def replies(numbers):
    return {request_key("here", "{}", number): Reply(says(str(number)).body) for number in numbers}


def put(cache, entries):
    writer = CacheWriter(cache)
    for key, reply in entries.items():
        writer.put(key, reply)
    return writer


@pytest.fixture
def cache(tmp_path):
    return ReplyCache(Folder.at(tmp_path))


@pytest.fixture
def file(cache, tmp_path):
    put(cache, {KEY: REPLY})
    return next(tmp_path.rglob("*.json"))


def test_the_key_covers_endpoint_request_and_sample():
    assert len({KEY, OTHER, request_key("there", "{}", 1), request_key("here", '{"seed":1}', 1)}) == 4


@pytest.mark.parametrize("reply", [REPLY, Reply(REPLY.raw | {"whole": 2.0, "tiny": 1e-6, "huge": 1e20})])
def test_a_formatter_does_not_spoil_a_committed_entry(cache, file, reply):
    put(cache, {KEY: reply})
    file.write_text(json.dumps(json.loads(file.read_bytes()), indent=4))
    assert cache.found([KEY, OTHER]) == {KEY: reply}


@pytest.mark.parametrize(
    "damage",
    [lambda entry: entry[:40], lambda entry: b"", lambda entry: b"[]", lambda entry: entry.replace(b"od", b"o")],
)
def test_a_damaged_entry_is_a_miss(cache, file, damage):
    file.write_bytes(damage(file.read_bytes()))
    assert cache.found([KEY]) == {}


def test_an_entry_under_another_requests_name_is_a_miss(cache, file, tmp_path):
    put(cache, {OTHER: REPLY})
    next(other for other in tmp_path.rglob("*.json") if other != file).write_bytes(file.read_bytes())
    assert cache.found([OTHER]) == {}


@pytest.mark.parametrize("ending", ["error", "insufficient_system_resource"])
def test_a_providers_fault_that_an_earlier_release_kept_is_a_miss(cache, ending):
    put(cache, {KEY: Reply(says("good", ending).body)})
    assert cache.found([KEY]) == {}


@given(st.lists(st.tuples(st.sets(st.integers(1, 60)), st.booleans()), max_size=12))
def test_packing_loses_no_reply_and_invents_none(steps):
    cache, kept = ReplyCache(Folder.at(f"memory://{new_id()}")), set()
    for numbers, tidies in steps:
        put(cache, replies(numbers)).pack()
        kept |= numbers
        if tidies:
            cache.tidy()
    assert cache.found(replies(range(1, 61))) == replies(kept)


def test_replies_are_packed_as_they_mount_up_and_the_rest_outlast_a_crash(cache, monkeypatch):
    monkeypatch.setattr(cache_module, "REPLIES_A_PACK", 30)
    put(cache, entries := replies(range(65)))
    assert len(cache.folder.files_below()) == 2 + 5
    assert cache.found(entries) == entries


def test_a_damaged_line_of_a_pack_costs_only_its_reply_and_windows_line_ends_none(cache, tmp_path):
    put(cache, entries := replies(range(25))).pack()
    (pack,) = tmp_path.rglob("*.jsonl")
    pack.write_bytes(pack.read_bytes().replace(b'"content":"7"', b'"content":"8"').replace(b"\n", b"\r\n"))
    assert cache.found(entries) == replies(set(range(25)) - {7})


def test_a_reply_is_found_though_another_run_packs_it_meanwhile(cache, monkeypatch):
    put(cache, entries := replies(range(25)))
    listing = cache.folder.files_below()
    cache.tidy()
    listings = iter([listing, cache.folder.files_below()])
    monkeypatch.setattr(Folder, "files_below", lambda folder: next(listings))
    assert cache.found(entries) == entries


def test_the_small_packs_of_many_nights_are_joined_in_a_remote_store():
    cache = ReplyCache(Folder.at(f"memory://{new_id()}"))
    for night in range(40):
        put(cache, replies([night]))
        cache.tidy()
    assert len(cache.folder.files_below()) <= 10


def test_two_branches_that_both_packed_a_committed_cache_merge(cache, tmp_path):
    def git(*arguments):
        who = "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"
        subprocess.run(["git", *who, *arguments], cwd=tmp_path, check=True, capture_output=True)

    def commit(numbers):
        put(cache, replies(numbers))
        cache.tidy()
        git("add", "-A")
        git("commit", "-m", "replies")

    git("init", "-b", "main")
    commit(range(19))
    git("checkout", "-b", "other")
    commit(range(19, 20))
    git("checkout", "main")
    commit(range(20, 50))
    git("merge", "other")
    assert len(list(tmp_path.glob("*/*.json*"))) == 2
    assert cache.found(replies(range(50))) == replies(range(50))
