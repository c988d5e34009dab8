"""Manifests for tests."""


def _resource(kind, name, spec):
    return {
        "apiVersion": "saar.dev/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    }


def pool(name, *endpoints, apis=("chat", "responses", "messages"), external=(), **spec):
    """An endpoint is a URL, or anything with a `url`."""
    urls = [getattr(endpoint, "url", endpoint) for endpoint in endpoints]
    backend = (
        {"external": {"endpoints": urls, "apis": list(apis), **dict(external)}} if urls else {}
    )
    return _resource("ModelPool", name, {"model": f"{name}-model", **backend, **spec})


def decision(name, *refs, **spec):
    """A ref is a pool's name, or a whole modelRef."""
    model_refs = [{"name": ref} if isinstance(ref, str) else ref for ref in refs]
    return _resource("RoutingDecision", name, {"modelRefs": model_refs, **spec})


def caller(name, **spec):
    return _resource("Caller", name, spec)
