"""Advice is a step that can be taken, on this version, for this reason."""

import re

import pytest

from tests.causes.autoscaler import GROUP, LEASE, Autoscaler
from tests.causes.objects import show_own_pod

LIMIT_FLAGS = {"--cores-total", "--memory-total", "--gpu-total", "--max-nodes-total"}


def advice_of(ca):
    return ca.explain().headline.advice


@pytest.mark.parametrize(
    ("why", "flags"),
    [
        ("; maximal limit exceeded for [cpu]", {"--cores-total"}),
        ("; maximal limit exceeded for [memory]", {"--memory-total"}),
        ("; maximal limit exceeded for [nvidia-tesla-t4]", {"--gpu-total"}),
        (" - atomic scale-up exceeds cluster node count limit", {"--max-nodes-total"}),
    ],
)
def test_a_cluster_limit_names_only_its_own_flag(why, flags):
    ca = Autoscaler()
    for _ in ca.loops(3):
        ca.pending()
        ca.say(4, f"Skipping node group {GROUP}{why}")
        ca.give_up()
    assert set(re.findall(r"--[\w-]+", advice_of(ca))) & LIMIT_FLAGS == flags


def test_a_starved_autoscaler_is_given_more_cpu_than_it_has():
    ca = Autoscaler(scraped=True)
    show_own_pod(ca, cpu="2")
    ca.cores_in_use = 1.95
    for _ in ca.loops(4):
        ca.rest(seconds=12)
    assert float(re.search(r"limits=cpu=([\d.]+)", advice_of(ca))[1]) > 2


@pytest.mark.parametrize(
    ("pod", "deployment"),
    [("ca-aws-7d9f8b6c54-x2k4p", "ca-aws"), ("cluster-autoscaler-0", "DEPLOYMENT")],
)
def test_the_deployment_to_edit_is_named_where_its_pod_tells(pod, deployment):
    ca = Autoscaler(booted=False)
    ca.target("ops", pod, "cluster-autoscaler")
    ca.campaign()
    ca.say("F", 'Failed to parse flags: invalid argument "soon" for "--scan-interval" flag')
    assert f"kubectl -n ops edit deployment {deployment}`" in advice_of(ca)


def test_an_empty_cluster_is_told_to_scale_from_zero():
    ca = Autoscaler()
    for _ in ca.loops(3):
        ca.say("W", "Cluster has no nodes.")
    assert "--scale-up-from-zero" in advice_of(ca)


@pytest.mark.parametrize(
    ("blocker", "word"),
    [
        ("not enough pod disruption budget to move shop/cache-0", "pdb"),
        ("pod annotated as not safe to evict present: cache-0", "--overwrite"),
        ("pod with local storage present: cache-0", "local"),
    ],
)
def test_a_blocked_scale_down_is_freed_according_to_its_reason(blocker, word):
    ca = Autoscaler()
    for _ in ca.loops(6):
        ca.filter()
        ca.say(1, "No unschedulable pods")
        ca.scale_down(f"node w-1 cannot be removed: {blocker}")
    assert word in advice_of(ca)


def test_the_rule_for_a_lease_has_every_verb_that_an_election_needs():
    ca = Autoscaler(booted=False)
    ca.campaign()
    for _ in range(10):
        denial = ca.denial("get", "leases", "coordination.k8s.io")
        ca.say("E", f"error retrieving resource lock {LEASE}: {denial}")
        ca.wait(3)
    assert {"get", "create", "update"} <= set(re.findall(r"\w+", advice_of(ca)))


def test_a_webhook_is_not_taken_for_a_kind_of_object():
    ca = Autoscaler()
    for _ in ca.loops(6):
        ca.rest()
        error = 'admission webhook "nodes.policy.example" denied the request'
        ca.say("W", f"Soft taint on w-1 adding error {error}")
    assert "webhookconfigurations" in advice_of(ca)


def test_a_group_to_which_no_node_belongs_is_not_sent_looking_for_unready_ones():
    ca = Autoscaler()
    for _ in ca.loops(4):
        ca.pending()
        ca.say("W", f"Failed to find readiness information for {GROUP}")
        ca.say("W", f"Node group {GROUP} is not ready for scaleup - unhealthy")
        ca.give_up()
    assert "providerID" in advice_of(ca)


def test_profiling_is_not_advised_before_it_existed():
    ca = Autoscaler(15)
    ca.idle()
    ca.begin()
    ca.hum(300)
    assert "--profiling" not in advice_of(ca) or "1.18" in advice_of(ca)


def test_429s_are_not_ruled_out_by_a_page_that_counts_no_calls():
    ca = Autoscaler(v=0, scraped=True)
    ca.idle()
    assert "server-throttled" not in {each.cause for each in ca.explain().ruled_out}


def test_an_instance_without_a_node_is_to_be_terminated():
    ca = Autoscaler()
    for _ in ca.loops(4):
        ca.say(0, f"Decreasing size of {GROUP}, expected=8 current=7 delta=-1")
        error = "attempt to delete existing nodes targetSize:8 delta:-1 existingNodes: 8"
        ca.say("E", f"Failed to fix node group sizes: failed to decrease {GROUP}: {error}")
    assert re.search("terminat|delete", advice_of(ca), re.IGNORECASE)
