"""The flags of the autoscaler's Pod are read as its own parser takes them."""

import pytest

from profiler.parsing.objects.own_pod import flags_of
from profiler.parsing.objects.shapes import Container


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        (["--scan-interval", "5s", "--profiling"], {"scan-interval": "5s", "profiling": "true"}),
        (["--kube-client-qps", "-1"], {"kube-client-qps": "-1"}),
        (["--profiling", "-v=4"], {"profiling": "true", "v": "4"}),
        (["--scan_interval=5s"], {"scan-interval": "5s"}),
        (["--nodes=1:3:a", "--nodes", "0:9:b"], {"nodes": "1:3:a,0:9:b"}),
        (
            ["--scale-down-unneeded-time=10m", "--scale-down-unneeded-time=2m"],
            {"scale-down-unneeded-time": "2m"},
        ),
        (["--scale-down-enabled", "--scale-down-enabled=false"], {"scale-down-enabled": "false"}),
        (
            ["sh", "-c", "exec ./ca --profiling \\\n  --expander='priority' \\\n  --v \"4\""],
            {"profiling": "true", "expander": "priority", "v": "4"},
        ),
        (["--cloud-token", "s3cret", "--nodes-password=s3cret", "--v=2"], {"v": "2"}),
    ],
)
def test_each_flag_has_the_value_that_holds(command, flags):
    assert flags_of(Container(command=command)) == flags
