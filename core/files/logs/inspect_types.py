"""The parts of Inspect's `EvalLog` and `EvalSample` that are read."""

from typing import Any, Literal

from pydantic import BaseModel, NonNegativeInt, PositiveInt


class Dataset(BaseModel):
    samples: NonNegativeInt | None = None
    sample_ids: list[int | str] | None = None


class Config(BaseModel):
    epochs: PositiveInt | None = None


class Scorer(BaseModel):
    name: str
    score_name: str | None = None
    options: dict[str, Any] | None = None


class Spec(BaseModel):
    model: str
    dataset: Dataset
    config: Config = Config()
    scorers: list[Scorer] | None = None


class Metric(BaseModel):
    value: float | None = None


class Summary(BaseModel):
    name: str
    scorer: str
    metrics: dict[str, Metric] = {}


class Results(BaseModel):
    total_samples: int = 0
    scores: list[Summary] = []


class Header(BaseModel):
    version: Literal[1, 2]
    status: str = "started"
    eval: Spec
    results: Results | None = None


class Message(BaseModel):
    content: str | list[dict[str, Any]]


class Choice(BaseModel):
    message: Message


class Output(BaseModel):
    choices: list[Choice] = []
    completion: str = ""
    error: str | None = None


class Score(BaseModel):
    value: Any
    explanation: str | None = None
    reason: str | None = None


class Error(BaseModel):
    message: str


class Sample(BaseModel):
    id: int | str
    epoch: PositiveInt
    input: str | list[dict[str, Any]]
    choices: list[str] | None = None
    target: str | list[str]
    messages: list[dict[str, Any]] = []
    output: Output = Output()
    scores: dict[str, Score] | None = None
    metadata: dict[str, Any] | None = None
    events: list[dict[str, Any]] = []
    total_time: float | None = None
    error: Error | None = None
    invalidation: Any = None
    limit: dict[str, Any] | None = None
    attachments: dict[str, str] = {}
