"""How one object points to another."""

from saar_router.cluster._kube.kinds import Object


def reference_to(item: Object) -> Object:
    return {
        "apiVersion": item["apiVersion"],
        "kind": item["kind"],
        "name": item["metadata"]["name"],
        "uid": item["metadata"]["uid"],
    }


def is_owned(item: Object, owner: Object) -> bool:
    references = item["metadata"].get("ownerReferences", ())
    return any(reference["uid"] == owner["metadata"]["uid"] for reference in references)
