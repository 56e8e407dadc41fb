"""Reads the line with which a process ends: a panic, a usage error or a fatal error."""

from profiler.model.facts.api import Failed, Fault
from profiler.model.figures import Evidence
from profiler.parsing import go
from profiler.parsing.errors import has_known_fix, read_fault
from profiler.parsing.patterns import regex

# These are the errors of pflag and of Go's flag package. They are printed without a klog header.
USAGE_ERROR = (
    r"unknown (?:shorthand )?flag: |flag needs an argument: |bad flag syntax: "
    r'|flag provided but not defined: |invalid argument "[^\n]{0,500}?" for "-'
    r'|invalid (?:boolean )?value "[^\n]{0,500}?" for (?:flag )?-'
)
_USAGE_ERROR = regex(USAGE_ERROR)

_ABOUT_FLAGS = (
    r"Failed to (?:parse flags|validate and apply logging|configure logging)"
    r"|Invalid configuration[,.]|Invalid value for --"
)
_FATAL = regex(
    r"lost master|Failed to (?:get nodes from apiserver|start metrics)"
    r"|Failed to get (?:servers for|pool type)|Must specify at least one node group"
    r"|(?:exec|standard_init_linux\.go)[^\n]{0,100}(?:format error|list too long)"
    r"|exec [\w./]*cluster-autoscaler: "
    r"|(?:[Ff]ailed to|Could not) (?:create|build|initialize) "
    r"(?:autoscaler|gRPC client|[\w ]{1,40}(?:[Mm]anager|[Pp]rovider))"
    r"|(?:Failed to|cannot) build (?:Kubernetes client |\w+ cluster |kube)?[Cc]onfig"
    r"|Failed to generate AWS EC2 Instance Types(?!(?s:.*)falling back)|Unknown cloud provider"
    r"|[Cc]ould(?:n't| not) (?:open cloud provider config|access cloud provider pricing)"
    r"|No (?:config file provided|node config present)|no node group discovery options"
    r"|could not get unique name|Initial node group discovery|The requested placement group"
    rf"|could not find preferred version|failed to validate if resource|{_ABOUT_FLAGS}"
)
# These fatal errors are about a setting. Each has the flag to check, unless it names one itself.
_SETTINGS = [
    (regex(words), flag)
    for words, flag in (
        (r"Unknown cloud provider", "--cloud-provider"),
        (
            r"Expander \S+ (?:not supported|was specified|came after)|pricing for \S+ expander",
            "--expander",
        ),
        (
            r"node group spec|wrong nodes configuration|no node group discovery options"
            r"|command line specs are not allowed"
            r"|parse mig url|unsupported ocid|expected format `<min|for node group \S+ .*not found",
            "--nodes",
        ),
        (
            r"(?i)(?:parse|invalid|construct) (?:node group )?auto ?discovery"
            r"|specified for discoverer|should be discoverer:|missing in node-group-auto"
            r"|unsupported discoverer|both static node group discovery",
            "--node-group-auto-discovery",
        ),
        (r"incorrect gpu limit", "--gpu-total"),
        (
            r"open (?:cloud provider|Cert|Key|Cacert) configuration|read (?:cloud )?config"
            r"|unmarshal config|No config file provided"
            r"|(?:access token|cluster ID) is not provided",
            "--cloud-config",
        ),
        (r"cluster-name parameter|unable to access cluster .*not found", "--cluster-name"),
        (r"Failed to start metrics: listen", "--address"),
        (r"Failed to get scheduler config", "--scheduler-config-file"),
        (r"Unknown estimator|Unrecognized estimator", "--estimator"),
        (_ABOUT_FLAGS, ""),
        (
            r"(?:group|ID|deployment\w*) not set|unsupported VM type|No node config present"
            r"|No cluster config present|flag must be true"
            r"|failed to (?:parse|unmarshal) (?:cloud init|cluster config|HCLOUD|\S* ?subnet)"
            r"|is not part of network|placement group \S+ does not appear to exist",
            "",
        ),
    )
]
# A value or a file is missing or malformed, and no answer of a server is quoted.
_BAD_VALUE = regex(
    r"(?is)(?!.*(?:https?://|status ?code|code=)).*?(?:strconv\.|illegal base64|no such file"
    r"|is a directory|\b(?:open|read|stat) +/\S+: "
    r"|not found in config|must (?:be (?:set|specified|provided)|specify)|is required"
    r"|not (?:set|specified|provided))"
)
# A provider that cannot start says so in its own words, which are about its pools or its account.
_ABOUT_THE_CLOUD = regex(r"(?i)node ?(?:pool|group)|instance|cloud|authenticate|unauthorized|token")
_FLAG = regex(r"(?<![\w-])--?[a-zA-Z][\w-]*")
_BEFORE_THE_FLAG = regex(r'^invalid [a-z ]+".*?" for (?:"-\w, )?')
_STACK = regex(r"\n\n*+(?:goroutine \d+|\[signal )")  # A search for a literal start is faster.


def read_fatal_error(at: Evidence, text: str) -> Failed:
    """Returns the failure that a fatal line or a panic states."""
    words = _STACK.split(text, maxsplit=1)[0]
    if words.startswith(("panic: ", "fatal error: ")):
        return Failed(at, "panic", words, Fault("unknown", name=_function_that_panicked(text)))
    if is_usage_error(words):
        words = words.partition("\n")[0]
        return Failed(at, "fatal", words, Fault("usage", name=_flag_in(words)))
    for pattern, flag in _SETTINGS:
        if pattern.search(words):
            return Failed(at, "fatal", words, Fault("setting", name=flag or _flag_in(words)))
    fault = read_fault(words)
    if (
        fault.kind in ("unknown", "provider")
        and _BAD_VALUE.match(words)
        and not has_known_fix(words)
    ):
        fault = Fault("setting", name=_flag_in(words))
    elif fault.kind == "unknown" and _ABOUT_THE_CLOUD.search(words):
        fault = Fault("provider")
    return Failed(at, "fatal", words, fault)


def is_usage_error(message: str) -> bool:
    """Returns whether the message says that the command line does not parse."""
    return _USAGE_ERROR.match(message) is not None


def is_fatal(message: str) -> bool:
    """Returns whether this is a fatal message. JSON logging gives those no level of their own."""
    return _FATAL.match(message) is not None


def _function_that_panicked(stack: str) -> str:
    """Returns the innermost function of the stack that is the autoscaler's own."""
    frames = [frame for frame in go.frames(stack) if not frame.startswith("runtime")]
    return go.short_name((go.own_frames(frames) or frames or [""])[0])


def _flag_in(error: str) -> str:
    flag = _FLAG.search(_BEFORE_THE_FLAG.sub("", error))
    return flag[0] if flag else ""
