"""onnx's own operator tests, collected once for all the tests that use them."""

import warnings
from functools import cache


@cache
def operator_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases()
