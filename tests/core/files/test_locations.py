"""Globs, folders, URLs, packed files, and large files read in stretches."""

import bz2
import gzip
import json
import lzma
import os
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from pathlib import Path
from threading import Thread
from zipfile import ZipFile

import fsspec
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoregate.core import zstd
from scoregate.core.errors import InputError
from scoregate.core.files import Source
from scoregate.core.files.findings import Findings, concatenated
from scoregate.core.files.formats.packings import packing_of
from scoregate.core.files.reading import Reading
from scoregate.core.store.folder import Folder
from tests.core.files.saving import read_cases, read_outputs

pytestmark = pytest.mark.slow

PACKINGS = {"gz": gzip.compress, "zst": zstd.compress, "bz2": bz2.compress, "xz": lzma.compress}


def lines(*ids):
    return "".join(json.dumps({"id": one, "text": "x"}) + "\n" for one in ids).encode()


def ids_in(path, folder):
    return read_cases(Source(path=path).beside(folder), with_outputs=True)[0].ids.to_list()


@pytest.mark.parametrize("suffix", PACKINGS)
def test_a_packed_file_is_read_to_the_end_of_its_last_stream_and_refused_if_cut(project, suffix):
    packed = PACKINGS[suffix](lines("a")) + PACKINGS[suffix](lines("b", "c"))
    assert ids_in(project.file("cases", packed), project.folder) == ["a", "b", "c"]
    with pytest.raises(InputError, match="is cut off or damaged"):
        ids_in(project.file(f"cases.jsonl.{suffix}", packed[:-6]), project.folder)


@pytest.mark.parametrize("suffix", PACKINGS)
def test_a_damaged_later_stream_is_never_the_end_of_the_file(project, suffix):
    packed = PACKINGS[suffix](lines("a")) + b"?" + PACKINGS[suffix](lines("b"))[1:]
    with pytest.raises(InputError, match="is cut off or damaged"):
        ids_in(project.file("cases", packed), project.folder)


@pytest.mark.parametrize("suffix", PACKINGS)
def test_a_packed_file_weighs_what_it_unpacks_to(project, suffix):
    text = b"".join(b'{"id": %d, "text": "%s"}\n' % (number, b"again " * 10_000) for number in range(100))
    source = Source(path=project.file("cases", PACKINGS[suffix](text))).beside(project.folder)
    assert Reading.of(source, "cases").stretches.weight == pytest.approx(len(text), rel=0.05)


@pytest.mark.parametrize("plain", ["app.jsonl", "zz.jsonl"])
def test_rotated_logs_weigh_what_they_unpack_to_whichever_comes_first(project, plain):
    text = b"".join(b'{"id": %d, "text": "%s"}\n' % (number, b"again " * 10_000) for number in range(100))
    project.file(f"logs/{plain}", text)
    project.file("logs/app.jsonl.0.gz", gzip.compress(lines("a")))
    project.file("logs/app.jsonl.1.gz", gzip.compress(text))
    weight = Reading.of(Source(path="logs").beside(project.folder), "cases").stretches.weight
    assert weight == pytest.approx(2 * len(text), rel=0.05)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz"])
@pytest.mark.parametrize("block", [4, 512, 10_240])
def test_padding_that_goes_by_blocks_is_passed_over(project, suffix, block):
    streams = [PACKINGS[suffix](lines(one)) for one in "ab"]
    for packed in (
        b"".join(one + bytes(block - len(one) % block) for one in streams),
        b"".join(one + bytes(block) for one in streams),
    ):
        assert ids_in(project.file("cases", packed), project.folder) == ["a", "b"]


@pytest.mark.parametrize("suffix", PACKINGS)
@pytest.mark.parametrize("lost", [1, 2])
def test_a_stream_that_a_crash_has_zeroed_is_no_padding(project, suffix, lost):
    streams = [PACKINGS[suffix](lines(one)) for one in "abc"]
    streams[lost] = bytes(len(streams[lost]))
    with pytest.raises(InputError, match="damaged" if suffix == "zst" else f"has {len(streams[lost])} zero bytes"):
        ids_in(project.file("cases", b"".join(streams)), project.folder)


@given(st.lists(st.binary(max_size=50).flatmap(lambda one: st.integers(1, 2000).map(one.__mul__)), min_size=1))
def test_gzip_streams_unpack_to_what_python_has_packed(texts):
    file = BytesIO(b"".join(map(gzip.compress, texts)))
    unpack, _ = packing_of(file.getvalue()).load()
    stream = unpack(file)
    assert b"".join(iter(lambda: stream.read(1000), b"")) == b"".join(texts)


@pytest.mark.parametrize("suffix", PACKINGS)
def test_every_packing_has_the_same_limit(project, suffix):
    bomb = PACKINGS[suffix](b" " * 2**23) * 9
    with pytest.raises(InputError, match="unpacks to over 64 MB and over 200 times"):
        ids_in(project.file("cases", bomb), project.folder)


@pytest.mark.parametrize("path", ["logs", "logs/", "logs/**/*", "logs/**/part-*"])
def test_parts_are_read_in_the_order_of_their_names_without_markers(project, path):
    project.file("logs/part-2.jsonl.gz", gzip.compress(lines("c")))
    project.file("logs/part-1.jsonl", lines("b", "a"))
    project.file("logs/sub/part-0.csv", "id,text\nd,x\n")
    for marker in (
        "_SUCCESS",
        ".part-1.crc",
        "_temporary/0/_temporary/part-9.jsonl",
        "_spark_metadata/0",
        "sub_$folder$",
        "README.md",
        "sub/LICENSE",
    ):
        project.file(f"logs/{marker}", "junk")
    assert ids_in(path, project.folder) == ["b", "a", "c", "d"]


@pytest.fixture(params=["local", "remote"])
def saved(request, tmp_path):
    """Saves a row in each of some files, and returns the path of their folder."""
    root = f"memory://{tmp_path.name}" if request.param == "remote" else str(tmp_path)

    def save(*names):
        for name in names:
            Folder.at(tmp_path).write(name, lines(name))
            fsspec.filesystem("memory").pipe_file(f"{tmp_path.name}/{name}", lines(name))
        return root

    return save


@pytest.mark.parametrize("path", ["out", "out/", "out/**", "out/*/part-*", "out/**/part-*", "o*/day=1/part-*"])
@pytest.mark.parametrize("job", ["out", "out/day=1"])
def test_the_parts_of_a_job_are_refused_until_it_has_finished(saved, tmp_path, path, job):
    root = saved("out/day=1/part-0", f"{job}/_temporary/0/_temporary/attempt/part-1", "other/_SUCCESS")
    with pytest.raises(InputError, match=r"has not finished: there is \S*_temporary, and no _SUCCESS"):
        ids_in(f"{root}/{path}", tmp_path)
    saved(f"{job}/_SUCCESS")
    assert ids_in(f"{root}/{path}", tmp_path) == ["out/day=1/part-0"]


@pytest.mark.parametrize("path", ["out", "out/part-*"])
@pytest.mark.parametrize(
    ("begun", "ended"),
    [
        ("__magic/job-1/part-1.pending", "_SUCCESS"),
        ("__magic_job-1/task-0.pendingset", "_SUCCESS"),
        (".spark-staging-5f1c/day=1/part-1", "_SUCCESS"),
        ("_started_72", "_committed_72"),
    ],
)
def test_each_committers_sign_of_a_start_needs_its_own_sign_of_the_end(saved, tmp_path, path, begun, ended):
    root = saved("out/part-0", f"out/{begun}", "out/_started_7", "out/_committed_7")
    with pytest.raises(InputError, match=f"has not finished: .* and no {ended} beside it"):
        ids_in(f"{root}/{path}", tmp_path)
    saved(f"out/{ended}")
    assert ids_in(f"{root}/{path}", tmp_path) == ["out/part-0"]


@pytest.mark.parametrize("path", ["out", "out/", "out/*.jsonl", "out/test-*", "o*/**"])
@pytest.mark.parametrize(("present", "lost"), [((0, 2), 1), ((0, 1), 2), ((1, 3), 2)])
def test_a_part_is_missed_where_the_names_say_how_many_there_are(saved, tmp_path, path, present, lost):
    root = saved(*(f"out/test-{number:05}-of-00003.jsonl" for number in present))
    with pytest.raises(InputError, match=f"it has 2 of 3 parts, and lacks one like test-{lost:05}-of-00003.jsonl"):
        ids_in(f"{root}/{path}", tmp_path)
    saved(f"out/test-{lost:05}-of-00003.jsonl")
    assert len(ids_in(f"{root}/{path}", tmp_path)) == 3


@pytest.mark.parametrize(
    "name", ["p-{:04}-of-0002", "{:05}-of-00002.jsonl", "p_{:03}_of_002.jsonl", "v2-{:05}-of-00002"]
)
def test_parts_may_be_numbered_in_other_spellings(saved, tmp_path, name):
    root = saved(f"out/{name.format(0)}", "out/best-1-of-3.jsonl", "out/top-100-of-500.jsonl", "out/500_of_10000.jsonl")
    with pytest.raises(InputError, match=f"lacks one like {name.format(1)}"):
        ids_in(f"{root}/out", tmp_path)
    saved(f"out/{name.format(1)}")
    assert len(ids_in(f"{root}/out", tmp_path)) == 5


@pytest.mark.parametrize("path", ["out", "out/*/part-0"])
def test_a_folder_may_be_named_like_a_note(saved, tmp_path, path):
    assert ids_in(f"{saved('out/LICENSE/part-0')}/{path}", tmp_path) == ["out/LICENSE/part-0"]


@pytest.mark.parametrize(("path", "count"), [("0000[01]-of-*", 2), ("00000-*", 1), ("00001-of-00003", 1)])
def test_a_path_may_choose_some_of_the_numbered_parts(saved, tmp_path, path, count):
    root = saved(*(f"test-{number:05}-of-00003" for number in range(3)))
    assert len(ids_in(f"{root}/test-{path}", tmp_path)) == count


def test_numbered_parts_may_lie_in_several_folders_or_be_a_set_in_each(saved, tmp_path):
    root = saved("out/a/test-00000-of-00002-5f1c", "out/b/test-00001-of-00002-9e0d")
    assert len(ids_in(f"{root}/out", tmp_path)) == 2
    saved("out/b/test-00000-of-00002-77ab")
    assert len(ids_in(f"{root}/out/*/test-00000-*", tmp_path)) == 2
    with pytest.raises(InputError, match="it has 3 of 4 parts"):
        ids_in(f"{root}/out", tmp_path)


def test_another_days_unfinished_job_counts_only_if_the_path_takes_in_that_day(saved, tmp_path):
    root = saved("out/day=1/part-0", "out/day=2/_temporary/0/part-0")
    assert ids_in(f"{root}/out/day=1", tmp_path) == ["out/day=1/part-0"]
    with pytest.raises(InputError, match="day=2/_temporary"):
        ids_in(f"{root}/out/day=*/part-*", tmp_path)


@pytest.mark.parametrize("path", ["out[1]", "out[1]/part-0"])
def test_a_name_that_exists_is_no_pattern_anywhere(saved, tmp_path, path):
    root = saved("out[1]/part-0", "out1/part-0", "out1/_temporary/0")
    assert ids_in(f"{root}/{path}", tmp_path) == ["out[1]/part-0"]


@pytest.mark.parametrize("path", ["table", "table/*/*/part-*", "table/day=1/hour=2", "table/day=1/hour=2/part-*"])
def test_a_delta_table_is_refused_since_its_old_files_stay(saved, tmp_path, path):
    root = saved("table/day=1/hour=2/part-0", "table/_delta_log/0.json")
    with pytest.raises(InputError, match="it is a Delta table"):
        ids_in(f"{root}/{path}", tmp_path)


@pytest.mark.parametrize("path", ["_data", "_data/*.jsonl", "_d*/*"])
def test_a_name_with_an_underscore_is_a_part_like_any_other(project, path):
    project.file("_data/_hard.jsonl", lines("a"))
    project.file("_data/easy.jsonl", lines("b"))
    assert ids_in(path, project.folder) == ["a", "b"]


@pytest.mark.parametrize(
    ("make", "message"),
    [(Path.touch, r"logs/2\.jsonl.* it is empty"), (lambda path: path.symlink_to("unfetched"), r"2\.jsonl is a link")],
)
def test_a_part_that_has_not_arrived_is_refused(project, make, message):
    project.file("logs/1.jsonl", lines("a"))
    make(project.folder / "logs/2.jsonl")
    with pytest.raises(InputError, match=message):
        ids_in("logs", project.folder)


def test_zstd_may_have_a_window_of_any_size(project):
    row = lines("a")
    # RFC 8878: the magic number, a header without a size, a window of 2^31 bytes, and a last block that is raw.
    frame = bytes.fromhex("28b52ffd00") + bytes([(31 - 10) << 3]) + (len(row) << 3 | 1).to_bytes(3, "little") + row
    assert ids_in(project.file("log.jsonl.zst", frame), project.folder) == ["a"]


@pytest.mark.parametrize("name", ["week-01-of-52.jsonl", "sample-050-of-500.jsonl"])
def test_not_every_name_with_a_count_is_that_of_a_part(saved, tmp_path, name):
    assert ids_in(f"{saved(f'out/{name}')}/out", tmp_path) == [f"out/{name}"]


def test_a_count_of_parts_needs_no_leading_zero(saved, tmp_path):
    root = saved(*(f"out/shard-{number:03}-of-102.jsonl" for number in range(101)))
    with pytest.raises(InputError, match="it has 101 of 102 parts, and lacks one like shard-101-of-102"):
        ids_in(f"{root}/out", tmp_path)


def spark_part(number, job="994aea28"):
    return f"logs/part-{number:05}-{job}-8da3-4d0b-8533-4c3ba633219e-c000.json"


@pytest.mark.parametrize(("suffix", "packed"), [("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress)])
@pytest.mark.parametrize(("first", "ids"), [((), ["b"]), (("a",), ["a", "b"])])
def test_the_first_part_of_a_spark_job_may_be_empty(project, caplog, suffix, packed, first, ids):
    project.file(spark_part(0) + suffix, packed(lines(*first)))
    project.file(spark_part(2) + suffix, packed(lines("b")))
    assert ids_in("logs", project.folder) == ids
    assert (f"{spark_part(0)}{suffix} is empty" in caplog.text) == (not first)


@pytest.mark.parametrize("written", [b"", lines("a")], ids=["written empty", "emptied"])
def test_sparks_checksums_tell_an_emptied_first_part_from_an_empty_one(saved, tmp_path, written):
    root, (folder, name) = saved(spark_part(1)), spark_part(0).split("/")
    checksums = b"crc\0" + (512).to_bytes(4) + zlib.crc32(written).to_bytes(4) * bool(written)
    for file, content in (name, b""), (f".{name}.crc", checksums):
        Folder.at(root).write(f"{folder}/{file}", content)
    if written:
        with pytest.raises(InputError, match=rf"{name}: it is empty, but \.{name}\.crc shows that it was not"):
            ids_in(f"{root}/logs", tmp_path)
    else:
        assert ids_in(f"{root}/logs", tmp_path) == [spark_part(1)]


def test_a_packed_first_part_without_rows_has_a_checksum_and_may_be_padded(project):
    folder, name = spark_part(0).split("/")
    project.file(f"{folder}/{name}.gz", gzip.compress(b"").ljust(10240, b"\0"))
    project.file(f"{folder}/.{name}.gz.crc", bytes(8 + 4 * 20))
    project.file(spark_part(1) + ".gz", gzip.compress(lines("b")))
    assert ids_in("logs", project.folder) == ["b"]


def test_the_first_part_may_be_empty_under_the_name_that_databricks_gives_it(project):
    for number, content in enumerate([b"", lines("b")]):
        name = f"part-0000{number}-tid-4320-5c3d407c-c844-4016-97ad-2edec446aa62-668{number}-1-c000.json"
        project.file(f"logs/{name}", content)
    assert ids_in("logs", project.folder) == ["b"]


@pytest.mark.parametrize(
    ("empty", "whole"),
    [
        ([spark_part(1)], [spark_part(0)]),
        ([spark_part(0), spark_part(1)], [spark_part(2)]),
        ([spark_part(0)], [spark_part(1, job="0badcafe")]),
        ([spark_part(0)], []),
        ([spark_part(0).replace("logs", "logs/z"), spark_part(0)], []),
        (["logs/part-00000"], ["logs/part-00001"]),
        ([spark_part(0) + ".gz"], [spark_part(1)]),
        ([spark_part(0).replace("json", "snappy.parquet")], [spark_part(1)]),
        ([spark_part(0).replace("json", "csv")], [spark_part(1)]),
    ],
    ids=["a later one", "two", "beside another job", "alone", "two firsts", "not Spark's", "gzip", "Parquet", "CSV"],
)
def test_no_other_part_may_be_empty(project, empty, whole):
    for name in (*empty, *whole):
        project.file(name, lines(name) * (name in whole))
    with pytest.raises(InputError, match=f"{empty[-1]}.* it is empty"):
        ids_in("logs", project.folder)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("2.parquet", "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n", "Git LFS's pointer"),
        ("2.csv", "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n", "Git LFS's pointer"),
        ("2.jsonl", "404: Not Found\n", "the row holds '404: Not Found'"),
    ],
)
def test_what_stands_in_for_a_part_is_no_list_of_ids(project, name, content, message):
    project.file("logs/1.jsonl", lines("a"))
    project.file(f"logs/{name}", content)
    with pytest.raises(InputError, match=message):
        ids_in("logs", project.folder)


@pytest.mark.parametrize("path", ["logs", "logs/*/*.jsonl", "logs/**/1.jsonl", "l*/locked/1.jsonl"])
def test_a_folder_that_cannot_be_read_is_not_an_empty_one(project, monkeypatch, path):
    """Its rights are mimicked, since the tests may run as root."""
    for folder in "open", "locked", "lost+found":
        project.file(f"logs/{folder}/1.jsonl", lines(folder))

    def scandir(folder, real=os.scandir):
        if Path(folder).name in locked:
            raise PermissionError
        return real(folder)

    monkeypatch.setattr(os, "scandir", scandir)
    locked = ["lost+found"]
    assert "locked" in ids_in(path, project.folder)
    locked.append("locked")
    with pytest.raises(InputError, match="its folder locked cannot be read"):
        ids_in(path, project.folder)


def test_a_file_without_the_mapped_tool_calls_is_warned_of_and_one_without_errors_is_not(project, caplog):
    project.file("logs/1.jsonl", [{"id": "a", "run": {"calls": []}, "error": {"message": "down"}}])
    project.file("logs/2.jsonl", [{"id": "b", "run": {"steps": ["wipe"]}, "error": None}])
    columns = {"tool_calls": "run.calls", "error": "error.message"}
    read_outputs(Source(path="logs", columns=columns).beside(project.folder))
    (warning,) = caplog.messages
    assert warning.startswith("logs/2.jsonl: unlike in other files, no row has 'run.calls'")


def test_a_packed_download_of_unknown_size_is_read(tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(gzip.compress(lines("a", "b")))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert ids_in(f"http://127.0.0.1:{server.server_port}/cases.jsonl.gz", tmp_path) == ["a", "b"]
        finally:
            server.shutdown()


def test_each_file_needs_the_mapped_gold_but_only_one_the_mapped_error(project):
    project.file("logs/1.jsonl", [{"id": "a", "gold": "x", "text": "x"}])
    project.file("logs/2.jsonl", [{"id": "b", "gold": "x", "oops": "down"}])
    source = Source(path="logs", columns={"expected": "gold", "error": "oops"}).beside(project.folder)
    assert len(read_cases(source, with_outputs=True)[0]) == 2
    project.file("logs/3.jsonl", [{"id": "c", "gold_x": "x", "text": "y"}])
    with pytest.raises(InputError, match=r"logs/3\.jsonl: .*'gold'"):
        read_cases(source, with_outputs=True)


@pytest.mark.parametrize("nothing", ["parquet", "json", "where"])
def test_a_part_without_rows_need_not_show_the_mapped_gold(project, caplog, nothing):
    rows = [{"id": "a", "gold": {"answer": "x"}, "text": "x", "day": "1"}]
    project.file("logs/1.jsonl", rows)
    if nothing == "parquet":
        pl.DataFrame(rows).clear().write_parquet(project.folder / "logs/0.parquet")
    else:
        project.file("logs/0.json", "[]" if nothing == "json" else json.dumps([rows[0] | {"day": "2"}]))
    source = Source(path="logs", columns={"expected": "gold.answer"}, where={"day": "1"}).beside(project.folder)
    assert ([case.expected for case in read_cases(source, with_outputs=True)[0]], caplog.text) == (["x"], "")


def test_a_part_without_rows_may_be_the_only_one_with_the_mapped_error(project):
    project.file("logs/answers.csv", "id,text\na,x\n")
    project.file("logs/failures.csv", "id,failure\n")
    (outputs,) = read_outputs(Source(path="logs", columns={"error": "failure"}).beside(project.folder))
    assert outputs.ids.to_list() == ["a"]


def test_a_copy_of_a_file_without_ids_does_not_double_its_cases(project):
    for name in ("a.jsonl", "a copy.jsonl"):
        project.file(f"logs/{name}", [{"input": "q", "expected": "x", "text": "x"}])
    with pytest.raises(InputError, match=r"logs/a\.jsonl, line 1: .* as one in logs/a copy\.jsonl"):
        ids_in("logs", project.folder)


def test_a_name_that_exists_is_no_pattern(project):
    project.file("run1.jsonl", lines("other"))
    assert ids_in(project.file("run[1].jsonl", lines("meant")), project.folder) == ["meant"]


def test_an_id_in_two_files_is_refused_with_both(project):
    project.file("logs/1.jsonl", lines("a", "b"))
    project.file("logs/2.jsonl", lines("b"))
    with pytest.raises(InputError, match=r"logs/2\.jsonl, line 1: the id 'b' is also that of logs/1\.jsonl, line 2"):
        ids_in("logs", project.folder)


def test_two_runs_in_one_folder_are_not_taken_for_one(project):
    project.file("runs/a.txt", "q1 Q0 x 1 2 a\n")
    project.file("runs/b.txt", "q1 Q0 y 1 2 b\n")
    with pytest.raises(InputError, match=r"the query 'q1' also has rows in runs/a\.txt"):
        read_outputs(Source(path="runs").beside(project.folder))


def test_a_url_may_be_a_file_a_folder_or_a_glob(tmp_path):
    root = f"memory://{tmp_path.name}"
    for name, content in {"2.jsonl.zst": zstd.compress(lines("b")), "1.jsonl": lines("a")}.items():
        fsspec.filesystem("memory").pipe_file(f"{root}/{name}", content)
    found = [ids_in(path, tmp_path) for path in (root, f"{root}/*.zst", f"{root}/1.jsonl")]
    assert found == [["a", "b"], ["b"], ["a"]]
    with pytest.raises(InputError, match="there is no such file"):
        ids_in(f"{root}/3.jsonl", tmp_path)


@pytest.mark.parametrize(
    ("url", "ids"),
    [
        ("zip://logs/2.jsonl::file://{}/all.zip", ["b"]),
        ("zip://logs/*.jsonl::file://{}/all.zip", ["a", "b"]),
        ("zip://logs::file://{}/all.zip", ["a", "b"]),
        ("simplecache::file://{}/*.jsonl", ["a", "b"]),
    ],
)
def test_a_url_may_be_a_chain(tmp_path, url, ids):
    with ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, content in {"1.jsonl": lines("a"), "2.jsonl": lines("b")}.items():
            archive.writestr(f"logs/{name}", content)
            (tmp_path / name).write_bytes(content)
    assert ids_in(url.format(tmp_path), tmp_path) == ids


def in_stretches(path, weight):
    reading = Reading.of(Source(path=str(path)), "outputs")
    reading, chunks = Reading(reading.stretches.cut(weight)), []
    found = Findings.of([reading.read([stretch], chunks.append) for stretch in reading.stretches.all])
    return len(reading.stretches.all), reading.after(found).outputs(concatenated(chunks))[0]


@given(
    sizes=st.lists(st.integers(0, 60), min_size=8, max_size=20),
    weight=st.integers(20, 300),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    opening=st.sampled_from(["", "\ufeff"]),
    is_run=st.booleans(),
)
def test_wherever_a_file_is_cut_each_row_is_read_once(tmp_path_factory, sizes, weight, ending, opening, is_run):
    ids = [f"{number}{'é' * size}" for number, size in enumerate(sizes)]
    rows = [
        f"{one} Q0 d 1 0.5 tag" if is_run else json.dumps({"id": one, "text": "x"}, ensure_ascii=False) for one in ids
    ]
    path = tmp_path_factory.mktemp("cut") / "outputs"
    path.write_bytes((opening + ending.join(rows)).encode())
    stretches, outputs = in_stretches(path, weight)
    assert stretches > 1 and outputs.ids.to_list() == ids


def test_parquet_is_read_in_stretches(tmp_path):
    ids = [f"c{number}" for number in range(100)]
    pl.DataFrame({"id": ids, "text": ids}).write_parquet(path := tmp_path / "outputs.parquet", row_group_size=30)
    stretches, outputs = in_stretches(path, path.stat().st_size * 3)
    assert stretches > 1 and outputs.ids.to_list() == ids
