"""What a span is called in a waterfall, the same in a terminal and on the page."""

from profiler.model import names
from profiler.model.trace import Span

_PAUSES = {names.THROTTLE: "throttle before", names.RETRY_SLEEP: "retry sleep after"}
_METHODS = {"list": "GET", "watch": "GET", "create": "POST", "update": "PUT", "other": "HTTP"}


def label(span: Span) -> str:
    """A call goes by its resource, and a wait or a sleep by its call."""
    resource = span.attributes.get(names.API_RESOURCE)
    if not resource:
        return span.name
    if span.name not in _PAUSES:
        return f"{span.name.partition(' ')[0]} {resource}"
    verb = str(span.attributes.get(names.API_VERB, ""))
    return f"{_PAUSES[span.name]} {_METHODS.get(verb, verb.upper())} {resource}"
