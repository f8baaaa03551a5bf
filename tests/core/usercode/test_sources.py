"""Which edits count as a change to users' code."""

import os

import pytest

from scoregate.core.digests import digest
from scoregate.core.usercode.source_folders import checksums_below
from scoregate.core.usercode.sources import source_checksums


def write(file, text=""):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@pytest.mark.parametrize(
    ("file", "mark", "counts"),
    [
        ("lib/deep/rules.js", "other", True),
        ("lib/rules.R", "other", True),
        ("lib/rules.js", "pyvenv.cfg", True),
        (os.fsdecode(b"r\xe8gles.js"), "other", True),
        ("lib/notes.txt", "other", False),
        (".git/rules.js", "other", False),
        ("node_modules/left/rules.js", "other", False),
        ("env/lib/rules.js", "env/pyvenv.cfg", False),
        ("env/lib/rules.js", "env/conda-meta/history", False),
    ],
)
def test_a_folders_sources_are_those_outside_hidden_folders_and_libraries(tmp_path, file, mark, counts):
    def after_writing(text):
        write(tmp_path / file, text)
        return digest("test", checksums_below(tmp_path, (".js", ".r")))

    write(tmp_path / mark)
    assert (after_writing("1") != after_writing("2")) == counts


def test_a_broken_link_and_a_pipe_among_the_sources_are_not_read(tmp_path):
    (tmp_path / "link.py").symlink_to("gone.py")
    os.mkfifo(tmp_path / "pipe.py")
    assert list(checksums_below(tmp_path).values()) == ["", ""]


@pytest.mark.parametrize("marker", ["__init__.py", "other.txt"])
def test_a_computed_import_may_load_any_module_of_its_package(tmp_path, monkeypatch, marker):
    def after_writing(text):
        write(tmp_path / "house/rules.py", text)
        return source_checksums(["house.grading"])

    write(tmp_path / "house/grading.py", "rules = __import__('house.' + 'rules')")
    write(tmp_path / "house" / marker)
    monkeypatch.syspath_prepend(tmp_path)
    assert after_writing("A = 1") != after_writing("A = 2")


def test_a_source_too_deep_to_parse_still_counts(tmp_path):
    def after_writing(letter):
        write(tmp_path / "words.py", "WORDS = " + " + ".join([repr(letter)] * 10_000))
        return source_checksums(["words"], tmp_path)

    assert after_writing("a") != after_writing("b")
