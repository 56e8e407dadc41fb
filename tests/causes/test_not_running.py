"""Tier 1: the loop never starts, stalls or is blind."""

import pytest

from tests.causes.autoscaler import (
    API,
    REFUSED,
    Autoscaler,
    verbosities,
    versions,
)
from tests.causes.checks import assert_headline, causes, findings


@versions(33, 36)
def test_a_cache_that_never_fills_names_its_resource(minor):
    ca = Autoscaler(minor)
    for _ in range(8):
        ca.informer_fails("ResourceSlice", "the server could not find the requested resource")
        ca.wait(20)
    assert_headline(ca.explain(), "cache-not-synced", "ResourceSlice")


@versions(33, 36)
def test_a_loop_that_never_starts_with_no_error_waits_for_its_caches(minor):
    ca = Autoscaler(minor)
    ca.hum(400)
    assert_headline(ca.explain(), "cache-not-synced")


@versions()
@pytest.mark.parametrize("kind", ["Pod", "Node"])
def test_a_denied_list_of_pods_or_nodes_blinds_the_loop(minor, kind):
    ca = Autoscaler(minor)
    for _ in range(5):
        ca.denied(kind)
        ca.idle(2) if minor < 33 else ca.wait(20)
    assert_headline(ca.explain(), "forbidden", f"{kind}s", "list")


@versions(17, 26, 32)
@verbosities()
def test_other_denied_lists_are_harmless_while_iterations_complete(minor, v):
    ca = Autoscaler(minor, v=v)
    for _ in range(6):
        ca.denied("VolumeAttachment")
        ca.idle(2)
    report = ca.explain()
    assert_headline(report, "nothing-to-do")
    assert findings(report)["forbidden"].harmless


def test_a_denied_list_matters_when_a_pending_pod_needs_it():
    ca = Autoscaler(26)
    for _ in ca.loops(6):
        ca.denied("PersistentVolumeClaim")
        ca.pending()
        ca.misfit(reason='persistentvolumeclaim "data-web-1" not found')
        ca.give_up()
    assert_headline(ca.explain(), "forbidden", "persistentvolumeclaims")


@versions()
def test_failing_informers_mean_an_unreachable_server(minor):
    ca = Autoscaler(minor)
    ca.idle()
    for _ in ca.loops(6):
        ca.informer_fails("Pod", f'Get "{API}/api/v1/pods?resourceVersion=9": {REFUSED}')
        ca.rest()
        ca.say(
            "E", f'Failed to retrieve status configmap for update: Get "{API}/api/v1": {REFUSED}'
        )
    assert_headline(ca.explain(), "apiserver-unreachable", "connection refused")


def test_a_watch_that_ends_and_comes_back_is_routine():
    ca = Autoscaler()
    ca.idle()
    where = "k8s.io/client-go/informers/factory.go:160: watch of *v1.Pod ended with: "
    ca.say("W", where + "too old resource version: 100 (200)")
    ca.say("W", where + 'an error on the server ("unable to decode an event from the watch stream: '
           'http2: client connection lost") has prevented the request from succeeding')  # fmt: skip
    ca.idle(12)
    assert_headline(ca.explain(), "nothing-to-do")


@versions(13, 26, 36)
def test_an_iteration_that_never_ends_is_a_stall(minor):
    ca = Autoscaler(minor)
    ca.idle()
    ca.begin()
    ca.pending()
    ca.resize()
    ca.hum(300)
    report = ca.explain()
    assert_headline(report, "loop-stalled")
    assert (causes(report)[-1], report.iterations[-1].duration_basis) == (
        "loop-stalled",
        "lower-bound",
    )


def test_metrics_and_a_stack_show_a_stall_at_any_verbosity():
    ca = Autoscaler(v=0, scraped=True)
    ca.idle()
    ca.begin()
    ca.wait(90)
    ca.dump_stack(
        "k8s.io/autoscaler/cluster-autoscaler/cloudprovider/azure.(*AzureManager).Refresh"
    )
    ca.wait(5)
    assert_headline(ca.explain(), "loop-stalled", "Refresh")


def test_a_stall_that_ends_was_a_slow_iteration_and_stays_in_the_history():
    ca = Autoscaler()
    ca.idle()
    for _ in ca.loops():
        with ca.timing("cloudProviderRefresh"):
            ca.hum(200)
        ca.rest()
    ca.idle()
    report = ca.explain()
    assert_headline(report, "provider-slow")
    assert not findings(report)["loop-stalled"].ongoing


def test_a_loop_that_hangs_on_a_denied_machine_template_is_rbac():
    ca = Autoscaler(provider="clusterapi")
    ca.begin()
    ca.say(4, "waiting for cache sync on infrastructure resource")
    for _ in range(12):
        ca.denied("AWSMachineTemplate")
        ca.wait(30)
    assert_headline(ca.explain(), "forbidden", "awsmachinetemplates")


def test_a_paste_of_only_denials_is_rbac():
    ca = Autoscaler(26, booted=False)
    for _ in range(4):
        ca.denied("CSIDriver")
        ca.wait(20)
    assert_headline(ca.explain(), "forbidden", "csidrivers")


@versions(19, 22)
def test_before_1_33_a_missing_resource_is_noise(minor):
    ca = Autoscaler(minor)
    for _ in range(6):
        ca.informer_fails("CSIStorageCapacity", "the server could not find the requested resource")
        ca.idle(2)
    assert_headline(ca.explain(), "nothing-to-do")


def test_a_broken_aggregated_api_is_noise_while_iterations_complete():
    ca = Autoscaler(26, provider="clusterapi")
    for _ in ca.loops(6):
        ca.say(
            "E",
            "couldn't get resource list for metrics.k8s.io/v1beta1: the server is currently unable to handle the request",
        )
        ca.rest()
    assert_headline(ca.explain(), "nothing-to-do")


def test_one_failed_watch_in_ten_minutes_does_not_lead():
    ca = Autoscaler()
    ca.idle(5)
    ca.informer_fails("StatefulSet", f'Get "{API}/apis/apps/v1/statefulsets": {REFUSED}')
    ca.idle(55)
    assert_headline(ca.explain(), "nothing-to-do")


def test_a_denied_status_write_does_not_hide_a_full_group():
    ca = Autoscaler()
    for _ in ca.loops(8):
        ca.pending()
        ca.at_max()
        ca.give_up()
        ca.say("E", f"Failed to write status configmap: {ca.denial('create', 'configmaps')}")
    report = ca.explain()
    assert {"max-size", "forbidden"} <= findings(report).keys()


def test_denied_events_are_harmless():
    ca = Autoscaler()
    for _ in ca.loops(8):
        ca.rest()
        denial = ca.denial("create", "events")
        ca.say("E", f"Server rejected event '&v1.Event{{}}': '{denial}' (will not retry!)")
    assert_headline(ca.explain(), "nothing-to-do")


def test_an_expired_token_blinds_the_loop():
    ca = Autoscaler(26)
    ca.idle()
    for _ in range(5):
        ca.informer_fails("Pod", "Unauthorized")
        ca.idle(2)
    assert_headline(ca.explain(), "forbidden", "Unauthorized")


def test_a_slow_start_that_ends_is_no_longer_the_problem():
    ca = Autoscaler(33)
    ca.hum(40)
    ca.idle(30)
    assert_headline(ca.explain(), "nothing-to-do")


def test_a_log_that_ends_just_after_start_up_accuses_nobody():
    ca = Autoscaler(33)
    ca.wait(2)
    ca.say(1, "Registered cleanup signal handler")
    assert ca.explain().headline.tier >= 6
