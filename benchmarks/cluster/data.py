"""A synthetic suite whose long answers make several parts, and the judge that it asks."""

import json
from collections.abc import Callable
from random import Random

from scoregate.core import zstd
from scoregate.core.store.folder import Folder
from tests.support.chat_server import ChatServer

CASES, FILES = 600, 3


class Judge(ChatServer):
    def __init__(self, host: str) -> None:
        self._host = host
        super().__init__()
        self.url = f"http://{host}:{self.server_port}/v1"

    def server_bind(self) -> None:
        self.server_address = (self._host, 0)
        super().server_bind()


def _case(number: int) -> dict[str, str]:
    return {"input": f"Question {number}", "expected": f"fact {number}.", "topic": f"topic-{number % 3}"}


def _padding(number: int) -> str:
    """About 120 kB."""
    return f" {Random(number).randbytes(4000).hex(' ', 4)}" * 13


def _answers(wrong_every: int) -> Callable[[int], dict[str, str]]:
    def answer(number: int) -> dict[str, str]:
        return {"text": (f"[good] fact {number}." if number % wrong_every else "[bad]") + _padding(number)}

    return answer


def upload_suite(inputs: str, judge: Judge) -> dict[str, object]:
    """Writes the inputs under this URL, and returns the suite that reads them."""
    folder = Folder.at(inputs)
    for name, record in {"cases": _case, "current": _answers(4), "next": _answers(12)}.items():
        for file in range(FILES):
            lines = (json.dumps({"id": f"c{number}", **record(number)}) + "\n" for number in range(file, CASES, FILES))
            folder.write(f"{name}/{file}.jsonl.zst", zstd.compress("".join(lines).encode()))
    return {
        "name": "cluster",
        "cases": f"{inputs}/cases/*.jsonl.zst",
        "systems": {name: f"{inputs}/{name}/*.jsonl.zst" for name in ("current", "next")},
        "baseline": "current",
        "slices": ["topic"],
        "scorers": {"fact": {"type": "contains"}, "help": judge.judge()},
        "gates": [
            {"metric": "rubric/fact", "better_than": "baseline"},
            {"metric": "model/rubric/help", "not_worse_than": "baseline", "within": 0.1},
        ],
    }
