"""With --redact-names no output has a name from the cluster, and each says what it said before."""

import json
import re
from collections import Counter

import pytest
from msgspec import Struct

from profiler.model.figures import Evidence
from profiler.model.kept_nodes import KeptNode
from profiler.model.profile import TimeNode, TimeTree
from profiler.model.trace import Span, Trace
from profiler.privacy.allow_list import AllowList, literals_of
from profiler.privacy.names import NameRedactor
from tests.support.data import DATA, text_of
from tests.support.outputs import outputs_of, page_text

NAMES = {
    "busy/five-workloads": "shop etl loader warehouse general spot",
    "busy/kept-nodes": "shop ledger metrics-server general",
    "busy/drain-fails": "shop mailer general",
    "structured/five-workloads": "shop etl loader warehouse general spot",
}


def redacted(text, **fields):
    known = {"node": "w1", "node_group": None, "pod": None} | fields
    node = KeptNode(
        **known,
        reason="in-use",
        utilization=None,
        since=0,
        confidence="proven",
        summary=text,
        advice="",
    )
    return NameRedactor().apply(node).summary


@pytest.mark.parametrize("name", NAMES)
def test_no_output_has_a_name(cli, tmp_path, name):
    named = re.compile(rf"(?<![a-zA-Z])(?:{'|'.join(NAMES[name].split())})(?![a-z]).{{0,30}}")
    assert named.search(cli("explain", DATA / name, "--json").out)

    texts = outputs_of(cli, tmp_path, DATA / name, "--redact-names")

    assert [(output, leak) for output, text in texts.items() for leak in named.findall(text)] == []


def test_only_the_names_change(cli):
    def answers(*flags):
        report = json.loads(cli("explain", DATA / "busy/five-workloads", "--json", *flags).out)
        return [
            [(each["cause"], each["confidence"], each["trace_id"]) for each in report[part]]
            for part in ("findings", "workloads")
        ]

    assert answers("--redact-names") == answers()


@pytest.mark.parametrize("flag", ["--redact", "--redact-names"])
def test_a_redacted_report_says_so(cli, tmp_path, flag):
    texts = outputs_of(cli, tmp_path, DATA / "busy/healthy", flag)

    assert all("This report is redacted" in texts[name] for name in ("json", "html", "terminal"))
    assert "This report is redacted" in cli("explain", DATA / "busy/healthy", flag).out


@pytest.mark.parametrize(
    ("fields", "text", "expected"),
    [
        (
            {"pod": "shop/web-7d9f8c6b5-x2x4z"},
            "shop/web-7d9f8c6b5-x2x4z of web-7d9f8c6b5 is held by web-pdb, not by a webhook",
            "namespace-1/pod-1 of workload-1-name-1 is held by workload-1-pdb, not by a webhook",
        ),
        (
            {"node_group": "MachineDeployment/team-a/gpu"},
            "MachineDeployment/team-a/gpu nvidia.com/gpu --scale-down-gpu-x pool=gpu",
            "MachineDeployment/namespace-1/group-1 nvidia.com/gpu --scale-down-gpu-x pool=group-1",
        ),
        (
            {"node_group": "Eks_Big.1"},
            "template-node-for-Eks_Big.1-77",
            "template-node-for-group-1-77",
        ),
        ({"pod": "a/agent"}, "node.cilium.io/agent-not-ready", "node.cilium.io/agent-not-ready"),
        ({"pod": "a/till"}, "registry.acme.io/till", "host-1/pod-1"),
        ({"pod": "default/api"}, "the default /api/v1/nodes", "the default /api/v1/nodes"),
        ({"node_group": "backoff"}, "group-backoff", "group-backoff"),
        ({"node_group": "node-1"}, "w1 in node-1", "node-1 in group-1"),
        (
            {"node": "ip-10-0-0-1.ec2.internal"},
            "ip-10-0-0-1.ec2.internal at 10.0.0.1",
            "node-1 at ip-1",
        ),
    ],
)
def test_a_known_name_is_replaced_wherever_it_stands(fields, text, expected):
    assert redacted(text, **fields) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "PUT /namespaces/pay/pods/till/eviction",
            "PUT /namespaces/namespace-1/pods/pod-1/eviction",
        ),
        (
            'pods "till" not found in namespace "pay"',
            'pods "pod-1" not found in namespace "namespace-1"',
        ),
        ("node big-7 is not a node yet", "node node-1 is not a node yet"),
        ("zones/a/instanceGroups/gke-pay-grp", "zones/a/instanceGroups/group-1"),
        ("a node group is full, and pods wait", "a node group is full, and pods wait"),
    ],
)
def test_a_name_that_only_an_error_has_is_told_by_what_stands_before_it(text, expected):
    assert NameRedactor().apply(Evidence("log", 0.0, text)).text == expected


def test_the_path_of_an_input_is_replaced(cli, tmp_path):
    log = tmp_path / "acme-prod.log"
    log.write_text(text_of(DATA / "busy/five-workloads/autoscaler.log.xz"))

    assert "acme-prod" in cli("explain", log, "--json").out
    assert "acme" not in cli("explain", log, "--json", "--redact-names").out


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "arn:aws:iam::123456789012:role/a/admin",
            "arn:aws:iam::account-1:role/name-1/name-2",
        ),
        ('persistentvolumeclaim "data" not found', 'persistentvolumeclaim "name-1" not found'),
        ("deployment cache in namespace billing", "deployment workload-1 in namespace namespace-1"),
        (
            "serviceaccount:edge:reader",
            "serviceaccount:namespace-1:name-1",
        ),
        ("cannot reach main-cache-server", "cannot reach name-1"),
        ("Left out keda-operator-0 and магазин", "Left out name-1 and name-2"),
    ],
)
def test_a_name_made_of_ordinary_words_is_told_by_its_place_or_its_hyphens(text, expected):
    assert NameRedactor().apply(Evidence("log", 0.0, text)).text == expected


@pytest.mark.parametrize(
    "text",
    [
        "InsufficientInstanceCapacity: no p4d.24xlarge capacity in us-east-1a for 15m0s",
        "Quota 'NVIDIA_T4_GPUS' exceeded. Limit: 8.0 in europe-west4, compute.instances.create",
        "OperationNotAllowed: standardDSv3Family Cores quota in westus2, Standard_D8s_v3, 16Gi",
        'csinodes.storage.k8s.io is forbidden: cannot list resource "csinodes"',
        "1 node(s) didn't match Pod's node affinity/selector",
    ],
)
def test_an_error_keeps_its_code_its_action_and_its_figures(text):
    assert NameRedactor().apply(Evidence("log", 0.0, text)).text == text


@pytest.mark.parametrize(("workload", "group"), [("cache", "spot"), ("api", "backoff")])
def test_a_name_that_is_an_ordinary_word_gives_the_same_outputs_as_any_other(
    cli, tmp_path, workload, group
):
    def outputs(workload, group):
        log = text_of(DATA / "busy/five-workloads/autoscaler.log.xz")
        (work := tmp_path / str(len(workload))).mkdir()
        log = re.sub(r"\bspot\b", group, re.sub(r"\bloader\b", workload, log))
        (work / "ca.log").write_text(log)
        texts = outputs_of(cli, work, work / "ca.log", "--redact-names")
        word = re.compile(r"\b[A-Za-z]{3,}\b")  # Numbers and ids depend on the real names.
        return [Counter(word.findall(texts[name])) for name in ("terminal", "json", "store")]

    assert outputs(workload, group) == outputs(f"{workload}zq", f"{group}zq")


def test_our_span_names_stay_whatever_a_workload_is_called():
    names = ["cache-sync", "backoff", "GET /api/v1/nodes"]
    pods = {"autoscaler.pods": ("a/cache", "a/backoff", "a/api", "a/cache-sync")}
    trace = Trace("a" * 32, {}, tuple(Span("b" * 16, None, name, 1, 2, pods) for name in names))

    spans = NameRedactor().apply(trace).spans

    assert [span.name for span in spans] == names
    assert spans[0].attributes == {
        "autoscaler.pods": tuple(f"namespace-1/pod-{number}" for number in (1, 2, 3, 4))
    }


def test_a_field_that_the_redactor_has_never_heard_of_is_redacted():
    class Later(Struct):
        node_group: str
        nickname: str
        sizes: dict[str, int]

    assert NameRedactor().apply(Later("spot", "zebra", {"spot": 1})) == Later(
        "group-1", "name-1", {"group-1": 1}
    )


def test_a_path_of_ordinary_words_is_replaced_in_a_note():
    note = "Left out /billing/cache/old.txt, which is no log."

    assert NameRedactor(["/billing/cache"]).apply(note) == "Left out file-1, which is no log."


def names_in(value, field=""):
    """Yields the names that an unredacted report shows in its fields."""
    if isinstance(value, dict):
        is_named = value.get("kind", "") in ("node-group", "workload", "node", "pod", "replica")
        for key, item in value.items():
            yield from names_in(item, "pod" if key == "name" and is_named else key)
    elif isinstance(value, list):
        for item in value:
            yield from names_in(item, field)
    elif value and field in ("namespace", "node", "node_group", "pod", "pods") and " " not in value:
        yield value.rpartition("/")[2]


@pytest.mark.parametrize("topic", sorted((DATA / "field").iterdir()), ids=lambda path: path.name)
def test_the_page_of_a_field_sample_has_none_of_its_names(cli, tmp_path, topic):
    page, checked = tmp_path / "page.html", 0
    for sample in sorted(topic.glob("*.xz")):
        if (plain := cli("explain", sample, "--json")).code:
            continue
        cli("explain", sample, "--redact-names", "--html", page)
        # A name without a digit or a hyphen can also be a word of the page's own.
        names = {name for name in names_in(json.loads(plain.out)) if re.search(r"[\d-]", name)}
        names = {name for name in names if not re.fullmatch(r"(node|pod|group)-\d+", name)}
        words = set(re.findall(r"\w(?:[\w.-]*\w)?", page_text(page.read_text())))
        checked += len(names)

        assert words & {*names, sample.name} - {"kube-system", "cluster-autoscaler"} == set()
    assert checked


def test_a_name_that_is_learned_late_is_replaced_in_spans_that_were_seen_before():
    def trace(**attributes):
        return Trace("a" * 32, {}, (Span("b" * 16, None, "iteration", 1, 2, attributes),))

    redactor, said = NameRedactor(), trace(summary="It took the cache down.")

    assert redactor.traces([said]) == [said]
    later, _ = redactor.traces([said, trace(workload="cache")])

    assert later.root.attributes == {"summary": "It took the workload-1 down."}


@pytest.mark.parametrize(
    ("deepest", "shown"), [("API calls", "API calls"), ("GET zebrafish", "GET name-1")]
)
def test_a_name_deep_in_one_tree_of_time_is_replaced(deepest, shown):
    def tree(name):
        use = TimeNode(
            "computing", "computing", 1, "inferred", 0, (TimeNode(name, "api", 1, "measured"),)
        )
        return TimeTree(1, 2, TimeNode("iteration", "phase", 1, "measured", 1, (use,)))

    trees = NameRedactor().trees([tree("unexplained"), tree(deepest)])

    assert trees == [tree("unexplained"), tree(shown)]


def test_our_own_words_are_the_literals_without_comments_and_docstrings():
    source = '''"""A module's docstring."""
def f(zebra):  # It's a "comment".
    r"""A docstring."""
    return ("one # "  # This joins them.
            f"two {zebra['key']} three", 'a "b"', r"\\d", b"bytes", """four""", "\\"")
'''

    assert literals_of([source]) == {"one # two ", "key", " three", 'a "b"', r"\d", "four", '"'}


def test_a_long_number_with_letters_after_it_is_judged_at_once():
    assert NameRedactor().apply(f"got /{'1234567890' * 4}ab") == "got /name-1"


@pytest.mark.parametrize("cut_off", ["in kube-syste", "kube-system is f", "n kube-system"])
def test_a_whole_phrase_counts_although_another_ends_inside_a_word(cut_off):
    text = "in kube-system is fine"
    start = text.index("syste")

    assert AllowList({text, cut_off}, []).is_in_phrase(text, start - 5, start - 1)
    assert not AllowList({cut_off}, []).is_in_phrase(text, start - 5, start - 1)
