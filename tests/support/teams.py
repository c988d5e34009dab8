def inside(namespace, manifest):
    return manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}
