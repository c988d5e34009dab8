"""Which proxy leads to an external pool, by HTTP_PROXY, HTTPS_PROXY and NO_PROXY."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL

# A proxy's loopback is not the router's.
_NEVER_PROXIED = "localhost,127.0.0.0/8,::1,0.0.0.0"


def proxy_for(pool: URL) -> URL | None:
    """Raises ValueError, which never repeats the variable: it may hold a password."""
    variables = getproxies_environment()
    named = variables.get(pool.scheme)
    if not named or _lists(_NEVER_PROXIED, pool) or _lists(variables.get("no", ""), pool):
        return None
    with suppress(ValueError):
        proxy = URL(named if "://" in named else f"http://{named}")
        if proxy.scheme in ("http", "https") and proxy.raw_host and proxy.port:
            return proxy
    raise ValueError(f"{pool.scheme.upper()}_PROXY must be an http:// or https:// URL")


def _lists(no_proxy: str, pool: URL) -> bool:
    host = pool.raw_host or ""
    for entry in map(str.strip, no_proxy.split(",")):
        # The standard library knows neither address ranges nor *.example.com.
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry, strict=False):
                return True
        if proxy_bypass_environment(f"{host}:{pool.port}", {"no": entry.removeprefix("*.")}):
            return True
    return False
