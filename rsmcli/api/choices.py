"""The arguments that several functions share, read as their flags are."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rsmcli.api.arguments import PathLike, path, refusal
from rsmcli.api.tables import TableLike, Tables, table_input, table_inputs
from rsmcli.candidates.known import KnownSource
from rsmcli.contrast.transmission import Transmission
from rsmcli.detection.settings import Values
from rsmcli.errors import VIP_NAMES, InputError
from rsmcli.evidence.spectra import Spectrum
from rsmcli.io.isochrones import read_isochrones
from rsmcli.io.parameters import read_parameters
from rsmcli.io.positions import read_positions
from rsmcli.io.spectra import read_spectra
from rsmcli.io.tables import Held
from rsmcli.io.transmission import read_transmission
from rsmcli.population.isochrones import Isochrones

Parameters = Mapping[str, Mapping[str, Any]] | PathLike


def values_of(name: str, given: Parameters | None) -> Values | None:
    """Each technique's parameters, from a dict, a TOML file or `paper:N`."""
    if given is None:
        return None
    if isinstance(given, str | os.PathLike):
        return read_parameters(path(name, given))
    if not isinstance(given, Mapping):
        raise refusal(name, "a dict by technique, a TOML file's path, or 'paper:N'", given)
    for key, table in given.items():
        if not isinstance(table, Mapping):
            raise InputError(
                f"`{name}` go by technique, as in { {'apca': {VIP_NAMES.get(key, key): table}} }"
            )
    return {
        technique: {
            key: value.item() if isinstance(value, np.generic) else value for key, value in own.items()
        }
        for technique, own in given.items()
    }


def spectra_of(given: Tables | None) -> tuple[Spectrum, ...]:
    """Shapes that are built in, files and tables. A table is named by its place in the list."""
    return read_spectra(
        [
            str(one) if isinstance(one, Path) else Held(f"spectrum{number}", one.data)
            for number, one in enumerate(table_inputs("spectra", given), 1)
        ]
    )


def masks_of(given: TableLike | None) -> list[KnownSource]:
    """The sources that are left out of the noise."""
    return [] if given is None else read_positions(table_input("mask", given))


def transmission_of(given: TableLike | None) -> Transmission | None:
    """The coronagraph's curve."""
    return None if given is None else read_transmission(table_input("transmission", given))


def model_of(isochrones: TableLike, columns: Mapping[str, str] | None) -> Isochrones:
    """The evolutionary model."""
    if not isinstance(columns, Mapping | None):
        raise refusal("columns", "a dict such as {'K1': 'Ks'}", columns)
    named = [f"{band}={column}" for band, column in (columns or {}).items()]
    return read_isochrones(table_input("isochrones", isochrones), named)
