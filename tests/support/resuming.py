"""A run that is broken off once all is scored, and then resumed."""

import pytest

import scoregate
from tests.support.flows import EXACT, unanswered


def interrupt(*_):
    raise KeyboardInterrupt


def resumed(project, monkeypatch, first, second):
    """The metrics of a run that is stopped with some keys of the suite, and resumed with others."""
    suite, options = {"cases": unanswered(2), "scorers": EXACT}, {"inline": True, "store": project.folder / "store"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("scoregate.tasks.pipeline.pool_all", interrupt)
        scoregate.run(suite | first(), **options)
    (system,) = scoregate.run(suite | second(), resume=True, **options).systems.values()
    return system.metrics["rubric/right"].value
