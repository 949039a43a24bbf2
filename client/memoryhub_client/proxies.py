"""Which proxy, if any, the environment's variables put between this process and the hub."""

import urllib.request
from ipaddress import ip_address

import httpx


def proxy_for(url: str) -> str | None:
    """A hub on this machine is always called directly, so that its key reaches no proxy."""
    hub, proxies = httpx.URL(url), urllib.request.getproxies()
    proxy = proxies.get(hub.scheme) or proxies.get("all")
    if not proxy or _is_on_this_machine(hub.host) or urllib.request.proxy_bypass(hub.netloc.decode()):
        return None
    scheme, separator, address = proxy.partition("://")
    if not separator:
        return f"http://{proxy}"
    if scheme not in {"http", "https", "socks", "socks5", "socks5h"}:
        raise ValueError(f"The proxy variables name a {scheme} proxy. Use an HTTP, HTTPS or SOCKS 5 one.")
    return f"socks5://{address}" if scheme == "socks" else proxy  # GNOME calls a SOCKS 5 proxy just `socks`.


def _is_on_this_machine(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.rstrip(".").split(".")[-1] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
