import codecs
import gzip
import os
import random
import re

import pytest

from scoregate.core.errors import InputError
from scoregate.core.files import Source, read_judgments
from scoregate.core.files.formats.text import TextFile, occurrences

TABLE = "id,question\n1,café – 5 €\n2,Zoë\n"
CASES = [{"id": "1", "input": "café – 5 €"}, {"id": "2", "input": "Zoë"}]


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"], ids=repr)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encoding_line_ends_and_packing_are_told_from_the_content(read, encoding, ending, pack):
    assert read.cases("data", pack(TABLE.replace("\n", ending).encode(encoding))) == CASES


@pytest.mark.parametrize("end", ["", "\n\n \n", "\n\x1a"], ids=repr)
def test_the_end_of_a_file_may_be_untidy(read, end):
    assert read.cases("c.csv", TABLE.rstrip() + end) == CASES


def test_another_encoding_is_refused_until_it_is_named(read):
    content = "id,question\n1,Привет всем\n".encode("cp1251")
    assert "name its `encoding`" in read.refusal("cases", "c.csv", content)
    assert read.cases("c.csv", content, encoding="cp1251") == [{"id": "1", "input": "Привет всем"}]
    assert "no encoding 'klingon'" in read.refusal("cases", "c.csv", content, encoding="klingon")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABLE.encode() + "3,né\n".encode("cp1252"), "line 4: the text is partly UTF-8 and partly not"),
        (TABLE.encode() + b"3,a\0\n", "line 4: a zero byte"),
        (TABLE.encode("utf-16")[:-1], "line 3: the text is cut off or is not utf-16"),
        (gzip.compress(TABLE.encode())[:-9], "the gzip file is cut off or damaged"),
        (b"BZh91AY&SY", "the bzip2 file is cut off or damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "the file is not text"),
        (b"", "line 1: it is empty"),
        (b" \n\n", "line 1: it is empty"),
        (b"id,question\n", "line 1: it is empty"),
    ],
    ids=["mixed", "zero", "cut utf-16", "cut gzip", "bzip2", "image", "empty", "blank", "header only"],
)
def test_damaged_text_is_refused(read, content, message):
    assert read.refusal("cases", "c.csv", content).startswith(message)


def test_files_joined_end_to_end_may_each_have_a_byte_order_mark(read):
    qrels = b"".join(codecs.BOM_UTF8 + row for row in (b"q1 0 a 1\n", b"q2 0 b 1\n"))
    assert read.judgments("qrels", qrels) == {("q1", "a"): 1, ("q2", "b"): 1}
    lines = b"".join(codecs.BOM_UTF8 + row for row in (b'{"id": 1}\n', b'{"id": 2}\n'))
    assert read.cases("c.jsonl", lines) == [{"id": "1"}, {"id": "2"}]


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
@pytest.mark.parametrize("size", range(4, 12))
def test_blocks_never_split_a_character_or_a_line_end(read, size, packed):
    blocks = list(TextFile(read.path("t", packed("aé\r\n€€\r\n\r\nlast".encode()))).blocks(size))
    lines = [(first + n, line) for first, block in blocks for n, line in enumerate(block.decode().splitlines())]
    assert lines == [(1, "aé"), (2, "€€"), (3, ""), (4, "last")]


@pytest.mark.parametrize("sought", ["\n", "\r\n", "\\u"])
@pytest.mark.parametrize("shift", [0, 1])
def test_occurrences_in_a_large_block_are_counted_as_python_counts_them(sought, shift):
    block = b"u" * shift + sought.encode() * 300_000 + bytes(random.Random(1).choices(b"\r\n\\u", k=10_000))
    assert occurrences(block, sought) == block.count(sought.encode())


def test_a_pipe_can_be_read():
    reading, writing = os.pipe()
    with open(reading, "rb"):  # noqa: PTH123
        os.write(writing, b"q1 0 a 1\n")
        os.close(writing)
        assert read_judgments(Source(path=f"/dev/fd/{reading}")).row(0) == ("q1", "a", 1, 1)


def test_a_path_may_have_spaces_any_script_and_windows_separators(read, project):
    read.path("my données/判定.txt", "q1 0 a 1\n")
    assert read_judgments(Source(path="my données\\判定.txt").beside(project.folder)).height == 1


@pytest.mark.parametrize(
    ("path", "message"),
    [("data/qrel.txt", "there is no such file. Did you mean 'qrels.txt'"), ("data/*.csv", "it names no file")],
)
def test_a_wrong_path_is_refused_as_typed_with_the_files_near_it(read, project, path, message):
    read.path("data/qrels.txt", "q1 0 a 1\n")
    with pytest.raises(InputError, match=f"^{re.escape(path)}: {message}"):
        read_judgments(Source(path=path).beside(project.folder))
