"""Runs a case with only the engine's own rules in view."""

from lsp_server.rules import rule_pages
from lsp_server.shapes import faults
from tests.support.cases import check_case

_OWN_RULES = {
    faults.BAKED_SIZE,
    faults.DECLARED_OUTPUT_MISMATCH,
    faults.DTYPE_MISMATCH,
    faults.SHAPE_MISMATCH,
    faults.STALE_VALUE_INFO,
}


def check(source, **options):
    return check_case(source, disregard={page.name for page in rule_pages()} - _OWN_RULES, **options)
