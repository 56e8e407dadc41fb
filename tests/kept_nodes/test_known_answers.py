"""Recordings of a real autoscaler, and logs that fail as real ones do."""

import pytest

from tests.support.answers import known


@pytest.mark.parametrize(
    "case",
    known("busy/kept-nodes", "busy/drain-fails", "field/nodes", ask=("verdict", "now", "nodes")),
)
def test_each_node_gets_its_true_reason(case):
    assert case.faults() == []
