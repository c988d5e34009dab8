"""Fetches the models, starts them behind the router, and plays the session."""

import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Annotated

import httpx
import typer

from demo import llama, report, router
from demo.agent import TurnError, play, rate
from demo.cache import CACHE
from demo.processes import StartError, free_port
from demo.tour.run import run_tour

HERE = Path(__file__).parent
DEFAULT_PORT = 8080
MODELS = {"small": llama.SMALL, "large": llama.LARGE}


def main(
    keep: Annotated[bool, typer.Option("--keep", help="Leave the router running.")] = False,
    dashboard: Annotated[
        bool,
        typer.Option("--dashboard", help="Fill the dashboard with simulated traffic instead."),
    ] = False,
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="The router's port, with --keep or --dashboard.")
    ] = DEFAULT_PORT,
) -> None:
    """Route one session between two real models, and show why each turn stayed or switched."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if keep or dashboard:
        _check_port(port, "--dashboard" if dashboard else "--keep")
    if dashboard:
        _tour(port)
        return
    _fetch()
    try:
        with ExitStack() as servers:
            folder = Path(servers.enter_context(TemporaryDirectory(prefix="saar-demo-")))
            report.stage("Starting both models and the router")
            manifests = _start_pools(servers, folder)
            url = servers.enter_context(
                router.serving(manifests, port if keep else free_port(), folder / "router.log")
            )
            _show_session(url)
            if keep:
                rate(url)
                with suppress(KeyboardInterrupt):
                    report.still_running(url, manifests)
                    signal.pause()
                return
    except (StartError, TurnError) as error:
        sys.exit(str(error))
    except httpx.TransportError as error:
        sys.exit(f"The router stopped answering: {error!r}")
    report.stage("\nTo keep the router running, use `make demo ARGS=--keep`, and then:")
    report.how_to_call(f"http://127.0.0.1:{port}")


def _tour(port: int) -> None:
    with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="saar-demo-") as folder:
        try:
            run_tour(Path(folder), port)
        except StartError as error:
            sys.exit(str(error))


def _check_port(port: int, flag: str) -> None:
    try:
        free_port(port)
    except OSError as error:
        sys.exit(
            f"Port {port} is not available: {error.strerror}.\n"
            f"Name another with make demo ARGS='{flag} --port N'."
        )


def _fetch() -> None:
    report.console.print("The first run puts about 2.5 GB in .cache/; later runs reuse it.")
    try:
        report.stage("Getting llama.cpp from conda-forge")
        llama.llama_server(show_progress=True)
        for model in MODELS.values():
            report.stage(f"Getting {model} from Hugging Face, as GGUF")
            llama.gguf_file(model)
    # The errors of py-rattler have no base class of their own.
    except Exception as error:
        sys.exit(
            f"That step failed with {type(error).__name__}: {error}\n"
            f"Check the network and the free space under {CACHE}, then run the demo again."
        )


def _start_pools(servers: ExitStack, folder: Path) -> Path:
    """Gives the manifests that lead to them."""
    template = ("--chat-template-file", str(HERE / "chat_template.jinja"))
    urls = {
        f"{pool}_url": servers.enter_context(
            llama.serving(model, folder / f"{pool}-model.log", *template)
        )
        for pool, model in MODELS.items()
    }
    manifests = folder / "manifests.yaml"
    manifests.write_text(Template((HERE / "manifests.yaml").read_text()).substitute(urls))
    return manifests


def _show_session(url: str) -> None:
    report.stage('\nOne session, in which every request asks for the model "auto"\n')
    turns = []
    for turn in play(url):
        report.dialogue(turn)
        turns.append(turn)
    report.summary(turns)


if __name__ == "__main__":
    typer.run(main)
