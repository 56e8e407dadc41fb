"""Checks of fit are remembered, and a change to anything that they rest on changes the answer."""

import pytest
from msgspec.structs import replace

from benchmarks import shapes
from profiler.cluster.model import Cluster
from profiler.cluster.objects import Objects
from profiler.cluster.workloads.fit import check_groups, check_nodes
from profiler.model.observations import ObjectEvent, Target
from profiler.model.placement import PodRequirements, Requirement, Taint
from profiler.parsing.objects import read_object, slimmed


def seen(item):
    [fact] = read_object(ObjectEvent(1.0, "ADDED", slimmed(item)), Target(0.0))
    return fact


def pod_with(cpu="1", **demand):
    pod = seen(shapes.pod("default/app-1", cpu))
    return replace(pod, demand=pod.demand._replace(**demand))


def node_with(**offer):
    return replace(NODE, offer=NODE.offer._replace(**offer))


def kinds(pod, node, **objects):
    fit = check_nodes(pod, [node], Cluster(objects=Objects(**objects)))
    return [each.kind for each in fit.misfits]


NODE = seen(shapes.node(0, groups=1))  # It has 16 cores.
ON_SSD = (Requirement("disk", "In", ("ssd",)),)


@pytest.mark.parametrize(
    ("pod", "node", "kind"),
    [
        (pod_with("17"), NODE, "resource"),
        (pod_with(selector=ON_SSD), NODE, "label"),
        (pod_with(), node_with(allocatable=(("cpu", 500),)), "resource"),
        (pod_with(), node_with(taints=(Taint("gpu", "", "NoSchedule"),)), "taint"),
    ],
)
def test_a_changed_pod_or_node_is_checked_again(pod, node, kind):
    answers = kinds(pod_with(), NODE), kinds(pod, node), kinds(pod_with(), NODE)

    assert answers == ([], [kind], [])


def test_a_new_label_or_daemon_set_changes_the_answer():
    pod, labelled = pod_with("10", selector=ON_SSD), node_with(labels=(("disk", "ssd"),))
    agents = {"kube-system/agent": PodRequirements(requests=(("cpu", 8000),))}

    assert kinds(pod, NODE) == ["label"]
    assert kinds(pod, labelled) == []
    assert kinds(pod, labelled, daemon_sets=agents) == ["resource"]


def test_a_list_of_the_running_pods_ends_the_doubt_about_a_tight_fit():
    pod, agent = pod_with("15.9"), seen(shapes.pod("kube-system/agent-1", "1", "another-node"))
    known = Objects(daemon_sets={"kube-system/agent": PodRequirements(selector=ON_SSD)})
    listed = replace(known, running={agent.name: replace(agent, per_node=True, started=1.0)})

    fits = [check_nodes(pod, [NODE], Cluster(objects=each)) for each in (known, listed)]

    assert [(each.takes, each.sure) for each in fits] == [(True, False), (True, True)]


def test_a_missing_label_is_sure_only_once_the_node_has_settled():
    pod, clusters = (
        pod_with(selector=ON_SSD),
        (Cluster(time=NODE.ready_since + s) for s in (5, 500)),
    )

    assert [check_nodes(pod, [NODE], each).sure for each in clusters] == [False, True]


def test_groups_that_are_alike_each_cite_their_own_node():
    nodes = [seen(shapes.node(number, groups=1)) for number in range(2)]

    *fits, empty = check_groups(pod_with("17"), [nodes[:1], nodes[1:], []], Cluster())

    assert [each.fact.name for each in fits] == [each.name for each in nodes]
    assert empty.takes is None
