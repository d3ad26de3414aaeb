"""A report as JUnit XML, which CI systems show as test results."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from workbench.evaluation.report import Report
from workbench.evaluation.report_gate import GateCheck
from workbench.scoring.totals import MEASURES

_NOT_ALLOWED_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def as_junit(report: Report, checks: Sequence[GateCheck] = ()) -> str:
    """A suite for each variant, with a test case for each run and for each check of the gate."""
    root = Element("testsuites", name="workbench evaluate")
    for variant in report.variants:
        suite = SubElement(root, "testsuite", name=variant.name)
        properties = SubElement(suite, "properties")
        for name in MEASURES if variant.totals.runs else ():
            SubElement(properties, "property", name=name, value=f"{variant.measure(name):.4f}")
        for check in checks:
            if check.variant == variant.name:
                details = "\n".join([check.message, *check.broke])
                _add_case(suite, f"gate: {check.name}", None if check.passed else "failure", details)
        for result in variant.results:
            name = result.case.name + (f", repeat {result.repeat + 1}" if result.repeat else "")
            if result.score is None or result.score.right is None:
                _add_case(suite, name, "skipped", "The input has no right answer to score against.")
            else:
                _add_case(suite, name, None if result.score.right else "failure", result.diff)
        for case, reason, _ in variant.left_out:
            _add_case(suite, case.name, "error", reason)
    for element in (root, *root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    xml = _NOT_ALLOWED_IN_XML.sub(lambda match: f"\\u{ord(match[0]):04x}", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{xml}\n'


def _add_case(suite: Element, name: str, problem: str | None, details: str) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    if problem:
        SubElement(case, problem, message=details.partition("\n")[0]).text = details
