"""The line with which a process ends: a panic, a usage error or a fatal error."""

from profiler.model.facts.api import Failed, Fault
from profiler.model.figures import Evidence
from profiler.parsing.faults import read_fatal, read_panic
from profiler.parsing.patterns import regex

# pflag's and the standard library's. They are printed with no header, beside the usage.
USAGE_ERROR = (
    r"unknown (?:shorthand )?flag: |flag needs an argument: |bad flag syntax: "
    r'|flag provided but not defined: |invalid argument "[^\n]{0,500}?" for "-'
    r'|invalid (?:boolean )?value "[^\n]{0,500}?" for (?:flag )?-'
)
_USAGE_ERROR = regex(USAGE_ERROR)

_ABOUT_FLAGS = regex(
    r"Failed to (?:parse flags|validate and apply logging|configure logging)"
    r"|Invalid configuration[,.]|Invalid value for --"
)
# How a fatal error tells of a bad setting, with the flag to look at where it names none itself.
_SETTINGS = [
    (regex(words), flag)
    for words, flag in (
        (r"Unknown cloud provider", "--cloud-provider"),
        (r"Expander \S+ (?:not supported|was specified|came after)", "--expander"),
        (r"node group spec|wrong nodes configuration", "--nodes"),
        (
            r"(?i)parse node group auto discovery|invalid node group auto ?discovery",
            "--node-group-auto-discovery",
        ),
        (r"incorrect gpu limit", "--gpu-total"),
        (r"Couldn't open cloud provider configuration", "--cloud-config"),
        (r"Failed to get scheduler config", "--scheduler-config-file"),
        (r"Unknown estimator|Unrecognized estimator", "--estimator"),
        (_ABOUT_FLAGS.pattern, ""),
    )
]
_FLAG = regex(r"(?<![\w-])--?[a-zA-Z][\w-]*")
_BEFORE_THE_FLAG = regex(r'^invalid [a-z ]+".*?" for (?:"-\w, )?')  # a value, and a shorthand
_STACK = regex(r"\n+(?:goroutine \d+|\[signal )")


def last_words(at: Evidence) -> Failed:
    words = _STACK.split(at.text, maxsplit=1)[0]
    if words.startswith(("panic: ", "fatal error: ")):
        return Failed(at, "panic", words, read_panic(at.text))
    if is_usage_error(words):
        words = words.partition("\n")[0]
        return Failed(at, "fatal", words, Fault("usage", name=_flag_in(words)))
    for pattern, flag in _SETTINGS:
        if pattern.search(words):
            return Failed(at, "fatal", words, Fault("setting", name=flag or _flag_in(words)))
    return Failed(at, "fatal", words, read_fatal(words))


def is_usage_error(message: str) -> bool:
    return _USAGE_ERROR.match(message) is not None


def is_bad_setting(message: str) -> bool:
    """JSON logging gives a fatal line no level, so its opening words must tell."""
    return _ABOUT_FLAGS.match(message) is not None


def _flag_in(error: str) -> str:
    flag = _FLAG.search(_BEFORE_THE_FLAG.sub("", error))
    return flag[0] if flag else ""
