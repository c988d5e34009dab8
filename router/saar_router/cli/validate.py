"""`saar validate`."""

import typer

from saar_router.cli.options import Files, MoreFiles, fail


def validate(files: Files = None, more_files: MoreFiles = None) -> None:
    """Check manifests, and list every fault."""
    from saar_router._warnings.review import warnings
    from saar_router.resources.files import FileLoad
    from saar_router.server.sources import faults_of

    paths = [*(files or ()), *(more_files or ())]
    if not paths:
        fail("name the manifests with -f PATH", status=2)
    load = FileLoad(paths)
    if faults := faults_of(load):
        fail(*faults)
    for warning in (*load.unresolved, *warnings(load.configuration)):
        typer.echo(f"warning: {warning}", err=True)
    for resource in load.configuration.resources():
        typer.echo(f"{resource.kind} {resource.name}: valid")
