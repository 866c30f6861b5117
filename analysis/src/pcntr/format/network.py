"""What one PE's metadata says about the network libraries under its runtime."""

import contextlib
from typing import NamedTuple

from pcntr.format.metadata import Metadata
from pcntr.format.values import count, mapping, objects, sequence, text


class Lane(NamedTuple):
    """A transport of UCX or a provider of libfabric, on one device."""

    transport: str
    device: str | None


class Link(NamedTuple):
    """The lanes that UCX could choose from, and the ids of the workers that this PE reached over them."""

    lanes: tuple[Lane, ...]
    peers: list[int]


class PENetwork(NamedTuple):
    libraries: list[str]
    """With their versions, as in `UCX 1.13`."""
    components: list[str]
    """Those that Open MPI chose, as in `osc/ucx`."""
    providers: tuple[Lane, ...]
    workers: list[int]
    links: list[Link]
    links_cut: bool
    emulated: tuple[int, int] | None
    """The operations that UCX carried out in software at this PE, and their bytes."""
    fast_device: str | None


def _ids(value: object) -> list[int]:
    ids = []
    for one in sequence(value):
        with contextlib.suppress(ValueError):
            ids.append(int(text(one) or "", 16) % 2**64)
    return ids


def _lanes(value: object, key: str) -> tuple[Lane, ...]:
    lanes = {Lane(name, text(one.get("device"))): None for one in objects(value) if (name := text(one.get(key)))}
    return tuple(lanes)


def read_network(metadata: Metadata) -> PENetwork:
    fabric = mapping(metadata.raw.get("fabric"))
    ucx = mapping(fabric.get("ucx"))
    versions = {"libfabric": text(fabric.get("libfabric")), "UCX": text(ucx.get("version"))}
    operations, size = count(ucx.get("emulated_operations")), count(ucx.get("emulated_bytes"))
    return PENetwork(
        libraries=[f"{name} {version}" for name, version in versions.items() if version],
        components=[name for one in sequence(metadata.raw.get("components")) if (name := text(one))],
        providers=_lanes(fabric.get("domains"), "provider"),
        workers=_ids(ucx.get("workers")),
        links=[
            Link(_lanes(one.get("lanes"), "transport"), _ids(one.get("peers"))) for one in objects(ucx.get("links"))
        ],
        links_cut=ucx.get("links_cut") is True,
        emulated=None if operations is None or size is None else (operations, size),
        fast_device=text(fabric.get("fast_device")),
    )
