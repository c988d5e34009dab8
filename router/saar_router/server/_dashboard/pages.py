"""Serves the dashboard's files. They hold no data, so they need no key."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse

# The build fetches the chart library, and goes on without it where it cannot.
_FOLDERS = (Path(__file__).with_name("ui"), Path(__file__).with_name("uplot"))
_LIBRARY = ("uPlot.iife.min.js", "uPlot.min.css")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}


def dashboard_routes() -> APIRouter:
    """Every address is relative, so that the page also works under a proxy's path prefix."""
    routes = APIRouter()
    found = (file for folder in _FOLDERS for file in folder.glob("*") if file.suffix in _TYPES)
    files = dict.fromkeys(_LIBRARY, b"") | {file.name: file.read_bytes() for file in found}

    @routes.get("/")
    async def root() -> Response:
        return RedirectResponse("ui")

    @routes.get("/ui/")
    async def folder() -> Response:
        return RedirectResponse("../ui")

    @routes.api_route("/ui", methods=["GET", "HEAD"])
    async def page() -> Response:
        return await file("index.html")

    @routes.get("/ui/{name}")
    async def file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(files[name], headers=_HEADERS, media_type=_TYPES[Path(name).suffix])

    return routes
