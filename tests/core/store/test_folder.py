import errno
import os
from hashlib import sha256

import pytest

from scoregate.core.errors import InputError, RunError
from scoregate.core.store.documents import read_document
from scoregate.core.store.folder import Folder
from scoregate.core.store.store import Look, Store


@pytest.fixture(params=["local", "url"])
def folder(request, tmp_path):
    return Folder.at(tmp_path if request.param == "local" else f"memory://{tmp_path.name}")


def test_a_folder_behaves_alike_on_disk_and_behind_a_url(folder):
    assert (folder.read("a/b"), folder.has("a/b"), folder.names()) == (None, False, [])
    assert folder.write("a/b", [b"x", b"y"]) == sha256(b"xy").hexdigest()
    folder.move("a/b", folder / "c")
    assert (folder.read("c/a/b"), folder.has("a/b"), (folder / "c").names()) == (b"xy", False, ["a"])
    folder.remove("c")
    assert folder.read("c/a/b") is None


def test_nothing_is_written_or_removed_under_a_url_that_could_name_another_folder(tmp_path):
    plain, bracketed = (Folder.at(f"memory://{tmp_path.name}/{name}") for name in ("store1", "store[1]"))
    plain.write("run", b"x")
    for change in (lambda: bracketed.remove("run"), lambda: bracketed.write("run", b"y")):
        with pytest.raises(InputError, match="for a pattern"):
            change()
    assert plain.read("run") == b"x"


@pytest.mark.parametrize(("code", "hint"), [(errno.ENOSPC, "Make room"), (errno.EFBIG, "Raise the limit")])
def test_a_write_that_fails_midway_leaves_the_old_file_and_no_other(tmp_path, code, hint):
    def cut_short():
        yield b"half"
        raise OSError(code, os.strerror(code))

    Folder.at(tmp_path).write("file", b"whole")
    with pytest.raises(RunError, match=f"{os.strerror(code)}. {hint}"):
        Folder.at(tmp_path).write("file", cut_short())
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("file", b"whole")]


@pytest.mark.parametrize(("content", "words"), [(b'{"schema": "scoregate.look/2"}', "Upgrade"), (b"{", "damaged")])
def test_a_document_of_a_later_format_is_told_from_a_damaged_one(folder, content, words):
    folder.write("look.json", content)
    with pytest.raises(InputError, match=words):
        read_document(folder, "look.json", Look)


def test_a_resumed_run_is_one_look(folder):
    looks = [Store(folder).count_look(Look(run=run, suite="s", held_out="sha256:0")) for run in "aab"]
    assert looks == [1, 1, 2]


def test_any_suite_name_gets_a_folder_of_its_own_inside_the_store(tmp_path):
    places = {Store.at(tmp_path).run_folder(name, "id").location for name in ("a b", "a/b", "A B", "..", "検索")}
    assert len(places) == 5 and all(Folder.at(place).location == place for place in places)
    assert {place.count("/") for place in places} == {str(tmp_path).count("/") + 3}
