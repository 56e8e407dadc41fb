"""Chooses the proxy for an API server by Go's rules, which unlike Python's know address ranges."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress

from yarl import URL

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def proxy_for(server: str, environment: Mapping[str, str]) -> str | None:
    def variable(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name, "")

    url = URL(server)
    proxy, host = variable(f"{url.scheme}_proxy"), (url.host or "").lower()
    address = _address(host)
    if not proxy or host == "localhost" or (address and address.is_loopback):
        return None
    entries = (entry.strip().lower() for entry in variable("no_proxy").split(","))
    if any(_covers(entry, host, address, url.port) for entry in entries if entry):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, host: str, address: Address | None, port: int | None) -> bool:
    with suppress(ValueError):
        network = ipaddress.ip_network(entry, strict=False)
        return address is not None and address in network
    name = entry.removesuffix(f":{port}").strip("[]")
    if address:
        return entry == "*" or _address(name) == address
    # example.com covers itself and its subdomains, and .example.com only those.
    return entry == "*" or host == name or host.endswith("." + name.lstrip("*."))


def _address(text: str) -> Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(text)
    return None
