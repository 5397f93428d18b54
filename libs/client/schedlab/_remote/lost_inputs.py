"""Retrying a run whose input files the platform has lost, by finding them on this machine."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from schedlab._remote.connection import NotReady
from schedlab._remote.gateway import Gateway
from schedlab._remote.run_status import Run
from schedlab_common.wire.gateway_pb2 import Input
from schedlab_core.errors import InputError
from schedlab_core.files.checksums import sha256_of


class Retried(NamedTuple):
    run: Run
    trials: int
    """How many will run again."""
    uploaded: list[str]
    """The names of the inputs that were uploaded again."""


def retry(gateway: Gateway, run_id: str, places: Sequence[Path]) -> Retried:
    """Public traces that have been fetched are found without a place."""
    for place in places:
        if not place.exists():
            raise InputError(f"{place}: no such file or folder")
    with suppress(NotReady):
        return Retried(*gateway.retry(run_id), uploaded=[])
    described = gateway.describe(run_id)
    lost = [each for each in described.inputs if each.name in described.run.lost_inputs]
    remarks: list[str] = []
    uploaded = _upload(gateway, lost, _fetched(lost, remarks))
    for place in places:
        if wanted := [each for each in lost if each.name not in uploaded]:
            found = _upload(gateway, wanted, _files_at(place, remarks))
            if not found:
                remarks.append(f"{place} has the content of none of them")
            uploaded += found
    try:
        return Retried(*gateway.retry(run_id), uploaded)
    except NotReady as error:
        raise InputError("\n".join([str(error), *dict.fromkeys(remarks)])) from None


def _upload(gateway: Gateway, wanted: list[Input], paths: Iterator[Path]) -> list[str]:
    """Uploads each file that has the content of a wanted input. Returns those inputs' names."""
    names: list[str] = []
    for path in paths:
        size = path.stat().st_size
        alike = [each for each in wanted if each.size_bytes == size and each.name not in names]
        sha256 = sha256_of(path) if alike else ""
        if same := [each.name for each in alike if each.sha256 == sha256]:
            gateway.upload(path, sha256)
            names += same
        if len(names) == len(wanted):
            break
    return names


def _fetched(lost: list[Input], remarks: list[str]) -> Iterator[Path]:
    from schedlab_core.traces import datasets

    for each in lost:
        try:
            if path := datasets.locate(each.name):
                yield path
        except InputError as error:
            remarks.append(str(error))


def _files_at(place: Path, remarks: list[str]) -> Iterator[Path]:
    if place.is_dir():
        # A results folder keeps them in inputs/.
        yield from filter(Path.is_file, [*place.glob("inputs/*"), *place.glob("*")])
        return
    yield place
    if place.suffix.lower() in (".yaml", ".yml", ".json"):
        from schedlab._run.source import open_experiment

        try:
            yield from open_experiment(place).files.values()
        except InputError as error:
            remarks.append(str(error))
