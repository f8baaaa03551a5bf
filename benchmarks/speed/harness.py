"""Times whole processes in turn, so that a change in the machine's load falls on all of them alike."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from math import isclose
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

SCOREGATE = str(Path(sys.executable).with_name("scoregate"))


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    printed: str

    @property
    def values(self) -> dict[str, float]:
        """The last system's, from a printed report."""
        *_, system = json.loads(self.printed)["systems"].values()
        return {name: metric["value"] for name, metric in system["metrics"].items()}


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    value: float
    at_most: float | None = None
    at_least: float | None = None

    @property
    def missed(self) -> bool:
        return not (self.at_least or 0) <= self.value <= (self.at_most or self.value)

    def __str__(self) -> str:
        target = f"at most {self.at_most}" if self.at_most else f"at least {self.at_least}" if self.at_least else ""
        return f"| {self.work} | {self.measured} | {self.value:.2f} | {target}{': MISSED' * self.missed} |"


@dataclass(frozen=True)
class Bench:
    folder: Path

    def suite(self, name: str, cases: Iterable[dict[str, Any]] | str, **keys: Any) -> str:
        if not isinstance(cases, str):
            with (self.folder / f"{name}.jsonl").open("w") as file:
                file.writelines(json.dumps(case) + "\n" for case in cases)
            cases = f"{name}.jsonl"
        (self.folder / f"{name}.yaml").write_text(json.dumps({"cases": cases, **keys}))
        return f"{name}.yaml"

    def script(self, name: str, source: str) -> list[str]:
        (self.folder / name).write_text(source)
        return [sys.executable, name]

    def step_seconds(self, out: str) -> dict[str, float]:
        return json.loads((self.folder / out / "run.json").read_text())["seconds"]

    def once(self, command: list[str]) -> Timing:
        """The memory is the peak of the largest process."""
        quiet = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
        environment = os.environ | quiet | {"PREFECT_HOME": str(self.folder / "prefect")}
        stdout, stderr = self.folder / "stdout", self.folder / "stderr"
        with stdout.open("w") as out, stderr.open("w") as errors:
            started = perf_counter()
            process = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=out, stderr=errors)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds = perf_counter() - started
        if process.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{stderr.read_text()[-2000:]}")
        return Timing(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), stdout.read_text())

    def in_turn(self, *commands: list[str], rounds: int = 3) -> list[Timing]:
        """Each command's median, after a round to warm up."""
        _, *timed = ([self.once(command) for command in commands] for _ in range(rounds + 1))
        return [
            Timing(median(one.seconds for one in own), median(one.megabytes for one in own), own[-1].printed)
            for own in zip(*timed, strict=True)
        ]


def time_ratio(work: str, ours: Timing, peer: Timing, at_most: float | None = None) -> Figure:
    return Figure(work, f"{ours.seconds:.2f} s / {peer.seconds:.2f} s", ours.seconds / peer.seconds, at_most)


def growth(work: str, small: Timing, large: Timing) -> list[Figure]:
    return [
        time_ratio(f"{work}: time, over a tenth of the size", large, small, 12),
        Figure(f"{work}: memory in GB", f"{large.megabytes:,.0f} MB", large.megabytes / 1024, 2),
    ]


def require_agreement(ours: Iterable[float], theirs: Iterable[float], tolerance: float = 1e-9) -> None:
    for one, other in zip(ours, theirs, strict=True):
        if not isclose(one, other, abs_tol=tolerance):
            sys.exit(f"The values disagree: scoregate gives {one}, and its peer {other}.")
