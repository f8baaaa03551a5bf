import pytest

from scoregate.core.errors import InputError
from scoregate.core.files import output_record, outputs_table
from scoregate.core.records.tables import HANDFUL
from tests.core.files.saving import lists_of, read_cases, read_outputs, records_of

ALIASES = {
    "id": "_id query_id qid q_id case_id queryId",
    "input": "question query need prompt user_input User-Input",
    "expected": "reference ground_truth expected_output target label",
    "text": "output response actual_output prediction",
    "contexts": "retrieved_contexts retrieval_context",
    "tool_calls": "tools_called",
}
CASE = {"id": "1", "input": "why", "expected": "so"}
OUTPUT = {"id": "1", "text": "thus", "contexts": ["p"], "tool_calls": [{"name": "f", "arguments": {}}]}


@pytest.mark.parametrize(("field", "alias"), [(field, name) for field in ALIASES for name in ALIASES[field].split()])
def test_a_well_known_name_needs_no_mapping(read, field, alias):
    row = {alias if name == field else name: value for name, value in (CASE | OUTPUT).items()}
    assert read.both("c.jsonl", [row]) == ([CASE], [OUTPUT])


def test_ragas_context_ids_are_the_ranking_and_the_judgments(read):
    rows = [{"id": 1, "retrieved_context_ids": ["b", 7], "reference_context_ids": [7]}]
    assert read.run("r.jsonl", rows) == {"1": ["b", "7"]}
    assert read.judgments("r.jsonl", rows) == {("1", "7"): 1}


def test_text_is_the_input_in_a_beir_queries_file(read):
    assert read.cases("queries.jsonl", [{"_id": "1", "text": "why"}]) == [{"id": "1", "input": "why"}]


def test_answer_is_the_output_unless_there_is_none_or_another(read):
    row = {"id": "1", "answer": "a"}
    assert read.both("c.jsonl", [row]) == ([{"id": "1"}], [{"id": "1", "text": "a"}])
    assert read.cases("c.jsonl", [row]) == [{"id": "1", "expected": "a"}]
    cases, outputs = read.both("c.jsonl", [row, {"id": "2", "answer": "b", "prediction": "c"}])
    assert ([case["expected"] for case in cases], outputs) == (["a", "b"], [{"id": "2", "text": "c"}])


def test_two_columns_for_one_field_are_refused_until_one_is_chosen(read):
    rows = [{"id": "1", "question": "a", "prompt": "b"}]
    assert "could both be `input`. Choose with `columns: {input: question}`" in read.refusal("cases", "c.jsonl", rows)
    chosen = read.cases("c.jsonl", rows, columns={"input": "prompt"})
    assert chosen == [{"id": "1", "input": "b", "columns": {"question": "a"}}]


def test_a_field_can_be_mapped_to_a_dotted_path_or_to_nothing(read):
    rows = [{"id": "1", "result": {"answers": ["a", "b"]}, "cost": "high"}]
    [output] = read.outputs("o.jsonl", rows, columns={"text": "result.answers.1", "cost": None})
    assert (output["text"], output["columns"]["cost"]) == ("b", "high")
    assert "say `columns: {cost: null}`" in read.refusal("outputs", "o.jsonl", rows)


def test_a_mistaken_mapping_is_refused_with_a_suggestion(read):
    rows = [{"id": "1", "result": {"answer": "a"}}]
    assert "Did you mean 'result.answer'" in read.refusal("outputs", "o.jsonl", rows, columns={"text": "result.anser"})
    assert "Did you mean 'text'" in read.refusal("outputs", "o.jsonl", rows, columns={"txt": "result.answer"})


def test_gold_that_is_nested_in_a_column_does_not_reach_the_output(read):
    rows = [{"id": "1", "text": "a", "meta": {"gold": "secret", "day": 3}}]
    cases, outputs = read.both("c.jsonl", rows, columns={"expected": "meta.gold"})
    assert (cases[0]["expected"], outputs[0]["columns"]) == ("secret", {"meta": {"day": 3}})


def test_rows_without_ids_are_joined_by_their_input(read):
    cases = read.cases("c.csv", "question,expected\nwhy,a\nhow,b\n")
    outputs = read.outputs("o.jsonl", [{"prompt": "how", "text": "b"}, {"prompt": "why", "text": "a"}])
    assert {case["id"]: case["expected"] for case in cases} == {output["id"]: output["text"] for output in outputs}
    assert len({case["id"] for case in cases}) == 2
    assert "line 1: the row has neither an id nor an input" in read.refusal("outputs", "o.jsonl", [{"text": "a"}] * 2)


def test_rows_with_their_own_outputs_may_share_an_input_in_any_order(read):
    rows = [{"input": "why", "expected": gold, "text": "x"} for gold in "aab"]
    forward, backward = (
        {case["id"]: case["expected"] for case in read.both("c.jsonl", order)[0]} for order in (rows, rows[::-1])
    )
    assert forward == backward
    assert sorted(forward.values()) == ["a", "a", "b"]


def test_twin_ids_are_refused_with_both_lines(read):
    message = read.refusal("cases", "c.jsonl", [{"id": 7}, {"id": 8}, {"id": "7"}])
    assert message.startswith("line 3: the id '7' is also that of line 1")


def test_repeats_come_in_the_order_of_their_numbers(read):
    rows = [{"id": "1", "repeat": repeat, "expected": "a", "text": f"try {repeat}"} for repeat in (10, 2)]
    cases, repeats = read_cases(read.source("c.jsonl", rows), with_outputs=True)
    assert (len(cases), [records_of(one)[0]["text"] for one in repeats]) == (1, ["try 2", "try 10"])
    assert "line 2: the case '1' has another" in read.refusal("both", "c.jsonl", [rows[0], rows[1] | {"expected": "b"}])
    assert "line 3: the row has no `repeat`" in read.refusal("both", "c.jsonl", [*rows, {"id": "2", "text": "a"}])


@pytest.mark.parametrize(
    ("given", "arguments"),
    [
        ("find", {}),
        ({"name": "find", "arguments": {"q": 1}}, {"q": 1}),
        ({"tool": "find", "args": {"q": 1}}, {"q": 1}),
        ({"function": {"name": "find", "arguments": '{"q": 1}'}}, {"q": 1}),
        ({"function": {"name": "find", "arguments": '{"q": '}}, '{"q": '),
    ],
)
def test_a_tool_call_has_one_form(read, given, arguments):
    [output] = read.outputs("o.jsonl", [{"id": "1", "tool_calls": [given]}])
    assert output["tool_calls"] == [{"name": "find", "arguments": arguments}]


def test_a_transcript_gives_the_last_answer_and_all_calls(read):
    messages = [
        {"role": "assistant", "content": "Looking.", "tool_calls": [{"function": {"name": "find"}}]},
        {"role": "assistant", "content": [{"type": "text", "text": "Done."}, {"type": "tool_use", "name": "book"}]},
        {"role": "assistant", "content": None},
        {"role": "user", "content": "Thanks."},
    ]
    [output] = read.outputs("o.jsonl", [{"id": "1", "messages": messages}])
    assert (output["text"], [call["name"] for call in output["tool_calls"]]) == ("Done.", ["find", "book"])


def test_booleans_errors_and_splits_are_read_in_any_spelling(read):
    cases, outputs = read.both("c.csv", "id,text,abstained,error,split\n1,,YES,False,Final Test\n2,,no,timeout,\n")
    assert cases == [{"id": "1", "split": "final_test"}, {"id": "2"}]
    assert outputs == [{"id": "1", "text": "", "abstained": True}, {"id": "2", "text": "", "error": "timeout"}]


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("split", "dev", "'dev' is not a split"),
        ("abstained", "perhaps", "'perhaps' is not true or false"),
        ("latency_ms", -1, "'-1' is not a finite number of 0 or more"),
        ("probabilities", {"a": 70}, "'70' is not a probability"),
        ("relevance", {"a": "high"}, "'high' is not a number"),
        ("ranking", {"a": float("nan")}, "'nan' is not a number"),
        ("ranking", [{"score": 1}], "is not an entry with an `id`"),
        ("expected_tools", "find, book", "is not a JSON list of tools"),
        ("items", {"a": 1}, "is not a map of item id to attributes"),
        ("fields", [1], "is not an object"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused(read, field, value, cause):
    message = read.refusal("both", "c.jsonl", [{"id": "1"}, {"id": "2", field: value}])
    assert message.startswith(f"line 2: in `{field}`, ")
    assert cause in message


@pytest.mark.parametrize(
    "ranking", [["b", "a"], {"a": 1, "b": 2.5}, [{"id": "b", "score": 0}, {"id": "a", "score": 1}]]
)
def test_a_live_answer_reads_as_a_row_of_a_file_does(read, ranking):
    reply = {"response": "so", "hits": ranking, "tokens": 5}
    live = outputs_table([output_record("1", reply, {"ranking": "hits"})])
    [saved] = read_outputs(read.source("o.jsonl", [reply | {"id": "1"}], columns={"ranking": "hits"}))
    assert (
        records_of(live) == records_of(saved) == [{"id": "1", "text": "so", "ranked": True, "columns": {"tokens": 5}}]
    )
    assert lists_of(live) == lists_of(saved) == {"1": ["b", "a"]}


@pytest.mark.parametrize("name", ["id", "_id", "doc_id", "docid", "document_id", "corpus-id"])
def test_a_document_is_known_by_any_of_its_names(read, name):
    assert read.documents("d.jsonl", [{name: 7, "text": "a", "seats": "4"}]) == [{"id": "7", "text": "a", "seats": "4"}]


def test_an_attribute_is_a_number_or_boolean_only_if_its_whole_column_is(read):
    table = "id;price;electric;zip;model;tags\na;12,5;TRUE;0150;500;['x']\nb;n/a;false;5003;A4;\nc;3;;;;\n"
    assert read.documents("d.csv", table) == [
        {"id": "a", "price": 12.5, "electric": True, "zip": "0150", "model": "500", "tags": ["x"]},
        {"id": "b", "price": "n/a", "electric": False, "zip": "5003", "model": "A4"},
        {"id": "c", "price": 3},
    ]


def test_each_document_needs_an_id_of_its_own(read):
    assert read.refusal("documents", "d.csv", "id,text\na,x\n,y\n").startswith("line 3: the document has no id")
    assert read.refusal("documents", "d.csv", "id,text\na,x\na,y\n").startswith("line 3: the id 'a' is also")


def test_bad_rows_are_counted_and_named_in_order_however_far_apart(read):
    rows = [{"id": n, "latency_ms": "slow" if n in (1, HANDFUL, HANDFUL + 1, 900) else 5} for n in range(1, 1000)]
    with pytest.raises(InputError, match=f"line 1: .*4 rows are bad; next come line {HANDFUL}; line {HANDFUL + 1}; "):
        read.both("c.jsonl", rows)


def test_a_row_that_ends_the_reading_does_not_hide_a_bad_one_before_it(read):
    with pytest.raises(InputError, match=r"line 2: in `latency_ms`.*2 rows are bad; next come line 3: a quoted cell"):
        read.both("c.csv", 'id,expected,text,latency_ms\n1,a,a,slow\n2,a,"a"x,1\n')
