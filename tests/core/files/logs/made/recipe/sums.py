"""Four sums for Inspect's mock model. Run from the folder above, it writes the inspect-* logs."""

import shutil
from tempfile import mkdtemp

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, match, mean, model_graded_qa, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool


def mock(name, reply):
    def output(messages, *_):
        said = reply(messages)
        said = ModelOutput.from_content(name, said) if isinstance(said, str) else said
        said.usage = ModelUsage()
        return said

    return get_model(f"mockllm/{name}", custom_outputs=output)


def fails_at_three(messages):
    if messages[0].text.startswith("3"):
        raise RuntimeError("the model is down")
    return "2"


def adds(messages):
    if messages[-1].role == "tool":
        return messages[-1].text
    return ModelOutput.for_tool_call("adder", "add", {"a": int(messages[0].text[0]), "b": 1})


@tool
def add():
    async def execute(a: int, b: int):
        """Adds.

        Args:
            a: One number.
            b: Another.
        """
        return a + b

    return execute


@scorer(metrics={"words": [mean()], "tidy": [mean()]})
def style():
    async def score(state, target):
        return Score(value={"words": 2 * state.sample_id, "tidy": state.sample_id > 1})

    return score


@scorer(metrics=[mean()])
def letters():
    async def score(state, target):
        return Score(value=["C", "P", "N", float("nan")][state.sample_id - 1])

    return score


def write(name, model, scorers, **options):
    samples = [Sample(f"{n} + 1", target=str(n + 1), id=n, metadata={"odd": n % 2 == 1}) for n in range(1, 5)]
    samples[3].input = [ChatMessageUser(content="4 + 1")]
    task = Task(samples, solver=[use_tools(add()), generate()], scorer=scorers, name="sums")
    form = name.rpartition(".")[2]
    [log] = eval(task, model, log_dir=mkdtemp(), log_format=form, display="none", max_samples=1, **options)
    shutil.move(log.location, name)
    print(name, log.status, [(one.name, one.metrics) for one in log.results.scores] if log.results else None)


grader = model_graded_qa(model=mock("grader", lambda _: "GRADE: C"))
write("inspect-agent.eval", mock("adder", adds), [match(), style(), letters(), grader], epochs=2)
write("inspect-errors.json", mock("two", fails_at_three), [match()], fail_on_error=False)
write("inspect-stopped.eval", mock("two", fails_at_three), [match()])
