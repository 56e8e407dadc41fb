"""Reads an error's text for whose fault it is: RBAC, the API server, the cloud or a limit."""

import re

from profiler.model.facts.api import Fault, FaultKind
from profiler.parsing import go
from profiler.parsing.patterns import regex

_FORBIDDEN = regex(
    r'User "[^"]*" cannot (?P<verb>\w+) '
    r'(?:resource "(?P<resource>[^"]+)" in API group "(?P<group>[^"]*)"|(?P<old>[\w./-]+))'
)
_KUBERNETES_URL = r"https?://[^\s\"]{1,300}?/(?:apis?|version)\b"
_NO_ANSWER = (
    r"dial tcp|connection refused|connection reset|i/o timeout|no such host|no route to host|EOF"
    r"|TLS handshake|x509:|deadline exceeded|Client\.Timeout|client connection lost"
)

# The first that matches decides, so the specific stand before the general.
_KINDS: list[tuple[FaultKind, str]] = [
    ("lost-lease", r"^lost master|leader ?election lost"),
    ("cluster-limit", r"max node total count|[Mm]ax total nodes"),
    (
        "group-limit",
        r"size increase (?:is )?too large|is above the maximum|exceeds? max(?:imum)? size",
    ),
    ("server-throttled", r"the server has received too many requests|Too many requests, please"),
    ("unreachable", rf"{_KUBERNETES_URL}.{{0,600}}?(?:{_NO_ANSWER})"),
    (
        "discovery",
        r"ServerGroups|complete list of server APIs|server API group list|get resource list for"
        r"|could not find preferred version|failed to validate if resource|failed to get API group",
    ),
    ("not-served", r"the server could not find the requested resource|no matches for kind"),
    (
        "unreachable",
        r"the server is currently unable|the server was unable to return a response"
        r"|etcdserver: (?:request timed|leader|no leader)"
        r"|apiserver is shutting down|client connection lost",
    ),
    ("forbidden", r"(?:^|: )Unauthorized$|the server has asked for the client to provide cred"),
    (
        "provider-throttled",
        r"Throttling(?:Exception|:)|Rate exceeded|RequestLimitExceeded|[Rr]ateLimitExceeded"
        r"|RATE_LIMIT_EXCEEDED|rate_limit_exceeded|TooManyRequests|Too Many Requests"
        r"|(?:[Cc]ode|Status|Error|RESPONSE)[=: ]+429|is throttled"
        r"|provider (?:rate limited|throttled)",
    ),
    (
        "capacity",
        r"Insufficient\w*Capacity|OutOfResource|RESOURCE_POOL_EXHAUSTED|QUOTA_EXCEEDED|STOCKOUT"
        r"|(?:Quota|[a-z]Limit|Count)Exceeded|[Qq]uota.{0,60}exceeded|exceeding approved"
        r"|AllocationFailed|SkuNotAvailable|resource_unavailable|resource_limit_exceeded"
        r"|placement_error"
        r"|[Oo]ut of (?:host )?capacity|no capacity",
    ),
    ("cache-sync", r"[Cc]aches? (?:to )?sync|sync(?:ing)? caches?"),
    (
        "api",
        r'"[^"]+" (?:already exists|not found|is invalid)|Operation cannot be fulfilled'
        r"|etcdserver:|admission webhook|failed calling webhook|is forbidden:",
    ),
    (
        "provider",
        r"AccessDenied|ExpiredToken|UnauthorizedOperation|InvalidClientTokenId|NoCredentialProv"
        r"|[Cc]redentials|AuthorizationFailed|AADSTS|googleapi:|autorest|amazonaws\.com|rpc error"
        r"|status code: \d|StatusCode[=:]|[Cc]loud ?[Pp]rovider|\bASGs?\b|\bEC2\b"
        r"|Failed to (?:create|build|initialize) [\w ]{1,40}(?:[Mm]anager|[Pp]rovider)",
    ),
    ("template", r"No node info for|[Tt]emplate|[Uu]nknown (?:EC2 )?instance type"),
]
_PATTERNS = [(kind, regex(pattern, re.DOTALL)) for kind, pattern in _KINDS]

_RESOURCE: dict[FaultKind, re.Pattern[str]] = {
    "not-served": regex(r"[Ll]ist \*?(?:v\w+\.)?([A-Z]\w+)|Resource=(\w+)|\(get ([\w.-]+)\)"),
    "server-throttled": regex(r"\(\w+ ([\w.-]+)[ )]"),
    "unreachable": regex(r"/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/[^/]+)?/(\w+)"),
    "discovery": regex(r"group \"?([\w-]+\.[\w.-]+)|([\w-]+\.[\w.-]+)/v\d\w*:"),
    "provider-throttled": regex(r'operationGroup\W+(\w+)|for operation "?([\w.]+)'),
}
_PROVIDERS_OWN = regex(r"(?i)node ?(?:pool|group)|instance|cloud|authenticate|unauthorized|token")
_PROVIDER_ID = regex(r"(?i)wrong id: expected format|provider ?id|unable to find node \S+ in")
_OBJECT = regex(r'([a-z][\w.]+) "([^"]+)"')


def read_fault(error: str) -> Fault:
    if denied := _FORBIDDEN.search(error):
        resource = ".".join(filter(None, denied.group("resource", "group", "old")))
        return Fault("forbidden", resource, denied["verb"])
    kind: FaultKind = next((kind for kind, text in _PATTERNS if text.search(error)), "unknown")
    if _PROVIDER_ID.search(error):
        return Fault(kind, name="providerID")
    if kind == "api" and (named := _OBJECT.search(error)):
        return Fault(kind, named[1], name=named[2])
    if kind in _RESOURCE and (found := _RESOURCE[kind].search(error)):
        return Fault(kind, found[found.lastindex or 0])
    return Fault(kind)


def read_fatal(error: str) -> Fault:
    """A provider that cannot start says so in words of its own, about its pools or its account."""
    fault = read_fault(error)
    return Fault("provider") if fault.kind == "unknown" and _PROVIDERS_OWN.search(error) else fault


def read_panic(text: str) -> Fault:
    """Names the innermost function that is the autoscaler's own."""
    frames = [frame for frame in go.frames(text) if not frame.startswith("runtime")]
    own = [frame for frame in frames if "autoscaler" in frame and "/vendor/" not in frame]
    return Fault("unknown", name=go.short_name((own or frames or [""])[0]))
