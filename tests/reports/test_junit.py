from xml.etree import ElementTree

from scoregate.reports.junit import render_junit
from tests.reports.shop import HOSTILE_AS_SHOWN


def test_each_gate_is_a_test_case_in_its_declared_order(shop_run):
    root = ElementTree.fromstring(render_junit(shop_run.report))
    assert [case[0].tag for case in root.iter("testcase")] == ["system-out", "error", "failure"]
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("3", "1", "1")
    assert root.find(".//failure").get("message") == shop_run.report.systems["new"].gates[2].reason


def test_hostile_text_leaves_the_xml_well_formed(hostile_run):
    case = ElementTree.fromstring(render_junit(hostile_run.report).encode()).find(".//testcase")
    assert case.get("classname") == f"test.{HOSTILE_AS_SHOWN}"
    assert HOSTILE_AS_SHOWN in case.find("failure").text


def test_a_suite_without_gates_has_one_case_which_errs_if_nothing_was_answered(project):
    for output, tag in (({"text": "a"}, "system-out"), ({"error": "down"}, "error")):
        root = ElementTree.fromstring(render_junit(project.run([{"id": "1", **output}]).report).encode())
        assert [case[0].tag for case in root.iter("testcase")] == [tag]
