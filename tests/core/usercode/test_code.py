import importlib
import shutil
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import pytest
from pydantic import TypeAdapter

from scoregate.core.errors import InputError, RunError
from scoregate.core.usercode import sources
from scoregate.core.usercode.calls import call_each
from scoregate.core.usercode.code import UserCode, start_afresh
from scoregate.core.usercode.reference import Reference

WORKER = """if True:
    import pickle, sys
    for code in pickle.load(sys.stdin.buffer):
        with code.loaded("once") as functions:
            value = functions["f"]()
        print(value)
"""
STATE = []


def found(folder, files, reference="app:f"):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)
    return UserCode.find(folder, f=reference)


def value(code):
    with code.loaded() as functions:
        outcome = call_each(functions["f"], [()], 30)[0]
    return outcome.error or outcome.value


def on_a_worker(folder, *codes):
    done = subprocess.run(
        [sys.executable, "-c", WORKER], input=cloudpickle.dumps(codes), cwd=folder, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().split()


def test_a_worker_without_the_folder_gets_the_sources_that_are_needed(tmp_path):
    files = {
        "app.py": "import pack.inner\ndef f():\n    from plain import late\n    return pack.inner.X + late.Y",
        "pack/__init__.py": "",
        "pack/inner.py": "from . import sibling\nX = sibling.X",
        "pack/sibling.py": "import importlib\nX = importlib.import_module('named').X",
        "named.py": "X = 40",
        "plain/late.py": "Y = 2",
    }
    code = found(tmp_path / "suite", files | {"unrelated.py": "KEY = 1"})
    shutil.rmtree(tmp_path / "suite")
    assert code.sources.keys() == files.keys()
    assert on_a_worker(tmp_path, code) == ["42"]


def test_a_long_lived_worker_reads_data_beside_the_module_and_sees_each_version(tmp_path):
    source = "import pathlib\ndef f(): return pathlib.Path(__file__).with_name('data').read_text() + '%s'"
    codes = [found(tmp_path / "suite", {"app.py": source % version, "data": "v"}) for version in "12"]
    assert on_a_worker(tmp_path, *codes, codes[0]) == ["v1", "v2", "v1"]


def test_callables_reach_a_worker_that_lacks_their_module_and_still_share_its_globals(tmp_path):
    def setup():
        STATE.append(1)

    given = TypeAdapter(Reference).validate_python
    code = UserCode.find(tmp_path, f=given(count_state), setup=given(setup))
    assert on_a_worker(tmp_path, code, cloudpickle.loads(cloudpickle.dumps(code))) == ["1", "1"]


def count_state():
    return len(STATE)


def test_two_suites_with_the_same_module_names_each_get_their_own_even_at_once(tmp_path):
    app = "def f():\n    import helper\n    return helper.X"
    codes = [found(tmp_path / name, {"app.py": app, "helper.py": f"X = {name!r}"}) for name in "abc"]
    with ThreadPoolExecutor(3) as pool:
        assert "".join(pool.map(value, codes * 10)) == "abc" * 10


def test_a_new_run_imports_anew_because_data_files_may_have_changed(tmp_path):
    app = "import pathlib\nX = pathlib.Path(__file__).with_name('data').read_text()\ndef f(): return X"
    assert value(found(tmp_path, {"app.py": app, "data": "old"})) == "old"
    start_afresh()
    assert value(found(tmp_path, {"data": "new"})) == "new"


def test_nothing_is_left_in_the_folder_the_interpreter_or_stdout(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "app", notebooks_own := types.ModuleType("app"))
    before = list(sys.path), list(sys.meta_path)
    app = "print('hello')\ndef f(): return __import__('comp' + 'uted').X"
    assert value(found(tmp_path, {"app.py": app, "computed.py": "X = 7"})) == 7
    assert (sys.path, sys.meta_path, sys.modules["app"], "computed" in sys.modules) == (*before, notebooks_own, False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["app.py", "computed.py"]
    assert capsys.readouterr() == ("", "hello\n")


def test_a_connection_opened_on_import_can_be_used_by_the_calls(tmp_path):
    app = "import sqlite3\ndb = sqlite3.connect(':memory:')\ndef f(): return db.execute('select 5').fetchone()"
    assert value(found(tmp_path, {"app.py": app})) == (5,)


def test_an_installed_function_is_not_shipped(tmp_path):
    code = found(tmp_path, {}, "platform:system")
    assert (code.sources, type(value(code))) == ({}, str)


@pytest.mark.parametrize(
    ("files", "reference", "words"),
    [
        ({"app.py": ""}, "apq:f", "no module 'apq'.*Did you mean 'app'"),
        ({"app.py": "def answer(): pass"}, "app:anwser", "has no 'anwser'.*Did you mean 'answer'"),
        ({"app.py": "f = 3"}, "app:f", "not a function"),
        ({"app.py": "\nimport not_installed"}, "app:f", "at app.py, line 2: ModuleNotFoundError"),
        ({"app.py": "def f(:"}, "app:f", "SyntaxError.*line 1"),
        ({"app.py": "raise SystemExit(3)"}, "app:f", "SystemExit: 3"),
        ({"queue.py": "def f(): pass"}, "queue:f", "Rename it"),
    ],
)
def test_a_function_that_cannot_be_had_is_refused(tmp_path, files, reference, words):
    with pytest.raises(InputError, match=words):
        found(tmp_path, files, reference)


def test_too_much_source_is_refused(tmp_path):
    with pytest.raises(InputError, match="more than 8 MB"):
        found(tmp_path, {"app.py": "import big", "big.py": "#" * sources.MAX_SOURCE_BYTES})


def test_a_worker_that_lacks_a_data_file_says_so(tmp_path):
    code = found(tmp_path, {"app.py": "open(__file__ + '.data').close()\nf = int", "app.py.data": ""})
    (tmp_path / "app.py.data").unlink()
    code.edition = "another process"
    with pytest.raises(RunError, match=r"On a worker.*FileNotFoundError"):
        value(code)


def test_the_digest_follows_the_source_and_not_its_folder_or_line_ends(tmp_path):
    texts = {"a": "f = int\n", "b": "f = int\r\n", "c": "f = str\n"}
    a, b, c = (found(tmp_path / name, {"app.py": text}).digest("f") for name, text in texts.items())
    assert a == b != c


def test_a_module_that_was_edited_after_its_import_passes_for_neither_version(tmp_path, monkeypatch):
    (file := tmp_path / "long_lived.py").write_text("def f():\n    return 1\n")
    monkeypatch.syspath_prepend(tmp_path)

    def identities():
        code = found(tmp_path / "suite", {"other.py": ""}, "long_lived:f")
        return value(code), code.digest("f"), code.fingerprint()

    first = identities()
    file.write_text("def f():\n    return 222\n")
    stale = identities()
    importlib.reload(sys.modules["long_lived"])
    values, digests, fingerprints = zip(first, stale, identities(), strict=True)
    assert values == (1, 1, 222) and len(set(digests)) == len(set(fingerprints)) == 3
    del sys.modules["long_lived"]
