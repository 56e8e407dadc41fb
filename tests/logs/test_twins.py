"""Each fact that the catalogue knows can be read in both forms of the log, or has a reason."""

import json
import re
from collections import defaultdict

import pytest

from profiler.model.figures import Evidence
from profiler.parsing.catalogue import CATALOGUE, as_printf, look_up
from profiler.parsing.catalogue.twin import keys_of
from profiler.parsing.catalogue.twins import TWINS
from profiler.parsing.structured import Structured

# Why a fact has no structured form, and how its first wording begins.
PRINTF_ONLY = {
    "pull request 24 leaves the line as it was": [
        "Autoscaler loop triggered by a %s timer",
        "Pod %s is unschedulable",
        "%d other pods are also unschedulable",
        "Pod %s can be moved to",
        "Ignoring unschedulable pod",
        "Node %s - %s requested is",
        "failed to find place for",
        "Priority expander: node group %s not found",
    ],
    "it is printed before logging is set up, or by client-go's Event recorder": [
        "Cluster Autoscaler %d",
        "FLAG: ",
        "Event(v1.ObjectReference",
    ],
    "a cloud provider prints it, and those are not converted": [
        "ignoring vmss",
        "discovered a paused node group",
        "nodepool ignored as the tags",
        "nodegroup %s has no scaling capacity",
        "Found multiple availability zones",
        "Failed to get %_ from EKS",
        "ASG %s scaling failed",
        "Failed to update the capacity for vmss",
        "Regenerating instance to ASG map for ASG tags",
    ],
    "it is the start of a longer wording, which has a twin": ["Scale-down calculation: ignoring"],
    "no release that logs in the structured form still prints it": [
        "No need for any nodes",
        "Pod %s has priority below",
        "Pod %s will be scheduled after",
        "Pod %s marked as unschedulable can be scheduled",
        "Node %s is not suitable for removal - ",
        "Node %s - %vutilization",
        "Node %s will be skipped as it is currently under rollout",
    ],
}
REASONED = tuple(opening for openings in PRINTF_ONLY.values() for opening in openings)

# Where a key's value chooses the fact. Any other key is given as 1.
VALUES = {
    "verb": ["GET", "PUT", "POST", "PATCH", "DELETE"],
    "taints": ["ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler"],
    "taint": ['{"key":"DeletionCandidateOfClusterAutoscaler"}'],
    "annotationPrefix": ["delay-deletion.cluster-autoscaler.kubernetes.io/"],
}


def rows_reached(message, template):
    keys = keys_of(template)
    samples = [{}] + [{key: value} for key in keys for value in VALUES.get(key, [])]
    texts = [as_printf(Structured(message, dict.fromkeys(keys, "1") | each)) for each in samples]
    firsts = (next((r for r in CATALOGUE if re.match(r.pattern, text)), None) for text in texts)
    return {row for row in firsts if row}


def keeps_its_words(row):
    """A message with no value in it, or only an error at its end, is the same in both forms."""
    words = row.format.removesuffix(": %v")
    if "%" in words:
        return False
    return look_up(Evidence("log", 1.0, f'{json.dumps(words)} err="refused"')) is not None


def facts_without_a_twin(twins):
    reached = set().union(*(rows_reached(*twin) for twin in twins))
    wordings = defaultdict(list)
    for row in CATALOGUE:
        wordings[row.make].append(row)
    return [
        rows[0].format
        for rows in wordings.values()
        if not any(row in reached or keeps_its_words(row) for row in rows)
    ]


def test_a_fact_has_both_forms_or_a_stated_reason():
    assert [each for each in facts_without_a_twin(TWINS) if not each.startswith(REASONED)] == []


def test_no_reason_outlives_its_need():
    alone = facts_without_a_twin(TWINS)
    assert [each for each in REASONED if not any(text.startswith(each) for text in alone)] == []


def test_a_twin_that_is_taken_away_is_missed():
    fewer = [twin for twin in TWINS if twin[0] != "Scale-up: setting group size"]
    assert "Scale-up: setting group %s size to %d" in facts_without_a_twin(fewer)


@pytest.mark.parametrize(("message", "template"), TWINS, ids=[m[:50] for m, _ in TWINS])
def test_a_twin_has_a_printf_form_in_the_catalogue(message, template):
    assert rows_reached(message, template)
