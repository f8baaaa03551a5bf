"""What the command says when something breaks that is no fault of its input."""

import polars as pl
import pytest

from scoregate import cli


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (MemoryError(), "memory ran out"),
        (RuntimeError("can't start new thread"), "memory ran out"),
        (pl.exceptions.PanicException("an `Err` value: Os { code: 11, kind: WouldBlock }"), "memory ran out"),
        (pl.exceptions.PanicException("index out of bounds"), "scoregate broke: PanicException"),
    ],
)
def test_it_exits_1_and_tells_a_lack_of_memory_from_a_fault(monkeypatch, error, said):
    def app():
        raise error

    told = []
    monkeypatch.delenv("SCOREGATE_DEBUG", raising=False)
    monkeypatch.setattr(cli, "app", app)
    monkeypatch.setattr(cli, "show_warnings", lambda: None)
    monkeypatch.setattr(cli, "tell", lambda text, style: told.append(text))
    with pytest.raises(SystemExit) as ending:
        cli.main()
    assert ending.value.code == 1 and said in told[0]
