"""`junit.xml`: a test suite for each system, and a test case for each of its gates."""

from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from scoregate.core.records.report import GateResult, Report
from scoregate.reports.text import printable

_ELEMENT_OF = {"fail": "failure", "unknown": "error"}
# Jenkins fails a build whose report holds no test case.
_NO_GATES = GateResult(gate="the suite ran", verdict="pass", reason="it has no gates")


def render_junit(report: Report) -> str:
    judged: dict[str, list[GateResult]] = defaultdict(list)
    for system, gate in report.rulings() or [(list(report.systems)[-1], _NO_GATES)]:
        judged[system].append(gate)
    every_gate = [gate for gates in judged.values() for gate in gates]
    root = Element("testsuites", _tally(every_gate), name=printable(report.suite))
    for system, gates in judged.items():
        name = printable(f"{report.suite}.{system}")
        suite = SubElement(root, "testsuite", _tally(gates), name=name)
        for gate in gates:
            case, reason = SubElement(suite, "testcase", classname=name, name=printable(gate.gate)), gate.reason
            if gate.verdict == "pass":
                SubElement(case, "system-out").text = printable(reason)
            else:
                outcome = SubElement(case, _ELEMENT_OF[gate.verdict], message=printable(reason), type=gate.verdict)
                outcome.text = printable(reason)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _tally(gates: Sequence[GateResult]) -> dict[str, str]:
    verdicts = [gate.verdict for gate in gates]
    return {"tests": str(len(gates)), "failures": str(verdicts.count("fail")), "errors": str(verdicts.count("unknown"))}
