"""Recordings of a real autoscaler, and logs that fail as real ones do."""

import pytest

from tests.support.answers import VIEWS, known

RECORDINGS = ("five-workloads", "second-incident", "template-promises-more", "undeclared-taint")
FOLDERS = [*(f"busy/{name}" for name in RECORDINGS), "field/pods"]


@pytest.mark.parametrize("case", known(*FOLDERS, views=(*VIEWS, "kubectl", "pastes")))
def test_each_workload_gets_its_true_reason(case):
    assert case.faults() == []
