"""A configuration from files and folders."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from saar_router.resources._bases import misfit, with_bases
from saar_router.resources._external import is_header_value, secret_name
from saar_router.resources._file_teams import FileTeams
from saar_router.resources._findings import Finding
from saar_router.resources._kinds import KINDS, Key, key_of
from saar_router.resources._references import missing_pools, shadowed_models
from saar_router.resources._spelling import misspellings
from saar_router.resources.configuration import Configuration, ConfigurationError
from saar_router.resources.decision import Calibration, RoutingDecision
from saar_router.resources.parsing import is_foreign
from saar_router.resources.pool import ApiKey, ModelPool
from saar_router.resources.yaml_file import read_documents

MAX_FILE_BYTES = 16 * 2**20
_SUFFIXES = (".yaml", ".yml", ".json")


def manifest_files(paths: Sequence[Path]) -> list[Path]:
    """Hidden entries are left out: editors and ConfigMap volumes keep copies in them."""
    files: list[Path] = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            files += [
                Path(folder, name)
                for name in sorted(names)
                if name.lower().endswith(_SUFFIXES) and not name.startswith(".")
            ]
    return list({file.resolve(): file for file in files}.values())


class FileLoad:
    """One reading of the files, which gathers every fault rather than stop at the first."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.findings: list[Finding] = []
        self.unresolved: list[str] = []
        """Keys and files that are out of reach here, though they may exist where SAAR runs."""
        self.calibration_files: list[Path] = []
        self._keys: dict[str, str] = {}
        self._calibrations: dict[str, bytes] = {}
        self._misspellings: list[Finding] = []
        self._sources: dict[Key, Path] = {}
        self._broken_names: set[str] = set()
        self.configuration = Configuration(
            pool_keys=self._keys, calibrations=self._calibrations, misspellings=self._misspellings
        )

        read = [(file, each) for file in manifest_files(paths) for each in self._read(file)]
        self._teams = FileTeams([each for _, each in read if isinstance(each, dict)])
        for file, each in read:
            if isinstance(each, Finding):
                self.findings.append(each)
            else:
                self._add(file, each)
        self._check_references()
        self._check_adapters()
        self.configuration = with_bases(self.configuration)
        if not self._sources and not self.findings:
            message = f"{', '.join(map(str, paths))}: no ModelPool or RoutingDecision"
            self.findings.append(Finding(message=message))
        self.faults = list(map(str, self.findings))

    def _read(self, file: Path) -> Iterator[dict[Any, Any] | Finding]:
        try:
            documents = read_documents(_read_bytes(file))
        except ValueError as error:
            yield Finding(file=str(file), message=str(error))
            return
        for manifest in _unlisted(documents):
            if not isinstance(manifest, dict):
                yield Finding(file=str(file), message="a document must be an object with a kind")
            elif not is_foreign(manifest) and not self._is_calibration(manifest):
                yield manifest

    @staticmethod
    def _is_calibration(document: dict[Any, Any]) -> bool:
        """A calibration file may lie in the folder of the decision that uses it."""
        return "kind" not in document and str(document.get("format")).startswith("saar")

    def _add(self, file: Path, manifest: dict[Any, Any]) -> None:
        try:
            resource = self._teams.parse(manifest)
        except ConfigurationError as error:
            self.findings += (replace(fault, file=str(file)) for fault in error.findings)
            if isinstance(metadata := manifest.get("metadata"), dict):
                self._broken_names.add(str(metadata.get("name")))
            return
        key = key_of(resource)
        if first := self._sources.get(key):
            message = f"is already defined in {first}"
            self.findings.append(Finding(file=str(file), subject=key, message=message))
            return
        self._sources[key] = file
        KINDS[key.kind].held_by(self.configuration)[key.name] = resource
        self._misspellings += (replace(m, file=str(file)) for m in misspellings(manifest, resource))
        match resource:
            case ModelPool(spec=spec) if spec.external:
                for header, source in spec.external.secrets.items():
                    self._resolve_secret(key, header, source)
            case RoutingDecision(spec=rules) if rules.selector.calibration:
                self._resolve_calibration(key, rules.selector.calibration)

    def _resolve_secret(self, pool: Key, header: str, source: ApiKey) -> None:
        at = self._at(pool, f"spec.external.headers.{header}" if header else "spec.external.apiKey")
        if source.env is None:
            self._out_of_reach(at(message="secretKeyRef works only in a cluster; use env here"))
        elif not (value := os.environ.get(source.env, "").strip()):
            self._out_of_reach(at(message=f"the variable {source.env} is not set"))
        elif header and not is_header_value(value):
            self._out_of_reach(at(message=f"the variable {source.env} is not printable ASCII"))
        else:
            self._keys[secret_name(pool.name, header)] = value

    def _resolve_calibration(self, decision: Key, source: Calibration) -> None:
        at = self._at(decision, "spec.selector.calibration")
        if source.file is None:
            self._out_of_reach(at(message="configMapKeyRef works only in a cluster"))
            return
        file = self._sources[decision].parent / source.file
        self.calibration_files.append(file)
        try:
            self._calibrations[decision.name] = _read_bytes(file)
        except ValueError as error:
            self.findings.append(at(message=f"{file}: {error}"))

    def _at(self, subject: Key, field: str) -> Callable[..., Finding]:
        return partial(Finding, file=str(self._sources[subject]), subject=subject, field=field)

    def _out_of_reach(self, finding: Finding) -> None:
        self.unresolved.append(str(finding))

    def _check_references(self) -> None:
        pools = self.configuration.pools
        # A pool that has a fault of its own is not also reported as missing.
        declared = self._broken_names | set(pools)
        for decision in self.configuration.decisions.values():
            faults = missing_pools(decision, declared) + shadowed_models(decision, pools)
            file = self._sources[key_of(decision)]
            self.findings += (replace(fault, file=str(file)) for fault in faults)
        for caller in self.configuration.callers.values():
            file = self._sources[key_of(caller)]
            self.findings += (replace(f, file=str(file)) for f in missing_pools(caller, declared))

    def _check_adapters(self) -> None:
        pools = self.configuration.pools
        admitted = {name: pool for name, pool in pools.items() if not pool.spec.adapter}
        for name, pool in pools.items():
            if not pool.spec.adapter or pool.spec.adapter.pool in self._broken_names:
                continue
            named = {n: p for n, p in pools.items() if n == pool.spec.adapter.pool}
            if fault := misfit(pool, admitted | named):
                self.findings.append(self._at(key_of(pool), "spec.adapter")(message=fault.message))
            else:
                admitted[name] = pool


def _read_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    if len(data) > MAX_FILE_BYTES:
        raise ValueError("is larger than 16 MiB")
    return data


def _unlisted(documents: list[object]) -> Iterator[object]:
    """Opens the `kind: List` that `kubectl get -o yaml` prints."""
    for document in documents:
        if isinstance(document, dict) and str(document.get("kind")).endswith("List"):
            items = document.get("items")
            yield from items if isinstance(items, list) else [items]
        else:
            yield document
