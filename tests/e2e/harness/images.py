"""The images of the real node, built with buildah and without a registry."""

import fcntl
from dataclasses import dataclass

import yaml

from demo.cache import CACHE, built_once
from tests.e2e.harness import release
from tests.e2e.harness.cluster import CHART, REPO, run
from tests.support.redis import redis_bin

SOURCES = REPO / "tests" / "e2e" / "images"
WORK = CACHE / "images"
AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
# pip trusts what this machine trusts, so that it works behind a proxy with its own authority.
_TRUST = f"--volume={AUTHORITIES}:{AUTHORITIES}:ro"
PACKAGES = ("base-passwd", "coreutils", "dash", "libstdc++6", "passwd", "python3-venv")
BASE = "localhost/pause:e2e"
REDIS = "localhost/redis:e2e"
# The stand-in is exported under the official image's name, so that the chart installs as it is.
EXPORTED_AS = {REDIS: yaml.safe_load((CHART / "values.yaml").read_text())["redis"]["image"]}


@dataclass(frozen=True)
class Images:
    prefix: str

    @property
    def saar(self):
        return f"{self.prefix}/saar:e2e"

    @property
    def released(self):
        return f"{self.prefix}/saar:released"

    @property
    def backend(self):
        return f"{self.prefix}/saar-backend:e2e"


LOCAL = Images("localhost")


def export_images(folder, *, with_release=False):
    """Builds what has changed and writes one archive for each image to `folder`."""
    WORK.mkdir(parents=True, exist_ok=True)
    with (WORK / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _build_all()
        wanted = [BASE, LOCAL.saar, LOCAL.backend, REDIS]
        if with_release and release.is_in_history():
            _build(LOCAL.released, SOURCES / "released.Dockerfile", release.source(), _TRUST)
            wanted.append(LOCAL.released)
        for number, image in enumerate(wanted):
            name = EXPORTED_AS.get(image, image)
            _buildah("push", image, f"docker-archive:{folder}/{number}.tar:{name}")


def _build_all():
    _build(BASE, SOURCES / "base.Dockerfile", _debian())
    _build(LOCAL.saar, REPO / "Dockerfile", REPO, _TRUST)
    _build(LOCAL.backend, SOURCES / "backend.Dockerfile", SOURCES)
    _build(REDIS, SOURCES / "redis.Dockerfile", redis_bin().parent)
    _buildah("rm", "--all")  # what an interrupted build left
    _buildah("rmi", "--prune")


def _debian():
    """The packages are only unpacked, which takes a fraction of the time of installing them."""
    command = f"mmdebstrap --variant=extract --include={','.join(PACKAGES)} bookworm"
    return built_once(
        WORK / "debian", command, lambda folder: run(*command.split(), folder / "base.tar")
    )


def _build(image, dockerfile, context, *flags):
    _buildah(
        *("bud", "--layers", "--isolation=chroot", "--pull-never", f"--cni-config-dir={WORK}/cni"),
        *(f"--build-arg=BASE={BASE}", f"--tag={image}", f"--file={dockerfile}", *flags, context),
    )


def _buildah(*arguments):
    """Its mounts, and the caches that it keeps under /var/lib, vanish with the command."""
    private = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /var/lib && exec "$@"', "-"]
    store = [f"--root={WORK}/store", f"--runroot={WORK}/run", "--storage-driver=overlay"]
    run(*private, "buildah", *store, *arguments)
