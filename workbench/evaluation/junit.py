"""A report as JUnit XML, which CI systems show as test results.

The file has a failure or an error exactly when the command's exit status is not 0. A wrong answer that the
gate allows is "skipped", as test runners report an expected failure.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from workbench.core.values import for_xml
from workbench.evaluation.gate import GateCheck
from workbench.evaluation.report import Report
from workbench.scoring.totals import MEASURES

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def as_junit(report: Report, checks: Sequence[GateCheck] = (), error: str | None = None) -> str:
    """A suite for each variant, with a test case for each run and for each check of the gate.

    `error` says why the command fails, if that is for another reason than the gate.
    """
    root = Element("testsuites", name="workbench evaluate")
    for variant in report.variants:
        suite = SubElement(root, "testsuite", name=variant.name)
        properties = SubElement(suite, "properties")
        for name in MEASURES:
            if (share := variant.measure(name)) is not None:
                SubElement(properties, "property", name=name, value=f"{share:.4f}")
        SubElement(properties, "property", name="reused", value=str(variant.reused))
        own_checks = [check for check in checks if check.variant == variant.name]
        has_failed = not all(check.passed for check in own_checks)
        for check in own_checks:
            details = "\n".join([check.message, *check.broke])
            _add_case(suite, f"gate: {check.name}", None if check.passed else "failure", details)
        if error:
            _add_case(suite, "evaluate", "error", error)
        for result in variant.results:
            name = result.case.name + (f", repeat {result.repeat + 1}" if result.repeat else "")
            if result.score is None or result.score.right is None:
                _add_case(suite, name, "skipped", "The input has no right answer to score against.")
            elif result.score.right:
                _add_case(suite, name, None, "")
            elif has_failed:
                _add_case(suite, name, "failure", result.diff)
            else:
                _add_case(suite, name, "skipped", f"Wrong, but no gate fails: {result.diff}")
        for each in variant.left_out:
            _add_case(suite, each.case.name, "error" if has_failed or error else "skipped", each.reason)
        for each in variant.learned:
            _add_case(suite, each.case.name, "skipped", each.reason)
        if report.notes:
            SubElement(suite, "system-out").text = "\n".join(report.notes)
    for element in (root, *root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    xml = for_xml(tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{xml}\n'


def _add_case(suite: Element, name: str, problem: str | None, details: str) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    if problem:
        SubElement(case, problem, message=details.partition("\n")[0]).text = details
