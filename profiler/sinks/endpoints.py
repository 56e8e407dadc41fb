"""Reads the URL of a back end, and words its failures without any credential."""

import os
import ssl
from http import HTTPStatus
from urllib.parse import urlsplit

from profiler.model.errors import BadInput


def checked_url(text: str, setting: str) -> str:
    """The URL with a scheme, since people leave `http://` out."""
    text = text.strip()
    url = text if "://" in text else f"http://{text}"
    if not is_http_url(url):
        raise BadInput(f"{setting} must be an http or https URL, such as http://HOST:PORT")
    return url


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(usable) and " " not in url and url.isprintable()


def shown(url: str) -> str:
    """The URL without the parts in which secrets travel."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def status_line(status: int) -> str:
    phrases = {known.value: known.phrase for known in HTTPStatus}
    return f"{status} {phrases.get(status, '')}".strip()


def why_unreachable(error: BaseException) -> str:
    """The system's own words. A client's wrapping can quote the URL or a header, so it is cut."""
    while beneath := error.__cause__ or error.__context__:
        if isinstance(error, TimeoutError | ssl.SSLError):
            break
        error = beneath
    match error:
        case TimeoutError():
            return "no answer in time"
        case ssl.SSLCertVerificationError():
            return f"its certificate is not trusted ({error.verify_message})"
        case ssl.SSLError():
            return f"TLS failed ({error.reason})"
        case ConnectionError(errno=int(number)):  # asyncio words each as "Connect call failed"
            return os.strerror(number).lower()
        case OSError(strerror=str(words)):
            return words[0].lower() + words[1:]
    return f"no valid HTTP exchange ({type(error).__name__})"
