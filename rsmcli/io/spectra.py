"""The table of a planet's contrast against wavelength."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rsmcli.errors import InputError
from rsmcli.evidence.spectra import BUILT_IN, FLAT, MAX_SPECTRA, Spectrum
from rsmcli.io.tables import Held, TableInput
from rsmcli.io.wavelengths import PLAUSIBLE_UM, read_wavelength_table

_MAX_POINTS = 200  # a spectrum travels in every file's provenance, so a longer table is averaged down


def read_spectra(given: Sequence[str | Held]) -> tuple[Spectrum, ...]:
    """Each is a table, or the name of a shape that is built in. The flat one is always looked for."""
    if len(given) > MAX_SPECTRA:
        raise InputError(f"--spectrum may be given up to {MAX_SPECTRA} times")
    spectra = [_read(one) if isinstance(one, Held) else _named(one) for one in dict.fromkeys(given)]
    if len({one.name for one in spectra}) < len(spectra):
        raise InputError("two spectra have one name; rename a file")
    return tuple(one for one in spectra if one.name != FLAT)


def _named(text: str) -> Spectrum:
    if text.lower() in BUILT_IN:
        return Spectrum(text.lower())
    if not Path(text).exists():
        raise InputError(f"--spectrum {text} is neither a file nor one of {', '.join(BUILT_IN)}")
    return _read(Path(text))


def _read(path: TableInput) -> Spectrum:
    table = read_wavelength_table(path, "contrast")
    wavelengths_um, contrasts = table.numbers("wavelength_um"), table.numbers("contrast")
    if len(table) < 2 or not np.isfinite(contrasts).all() or not contrasts.max() > 0:
        raise InputError(
            f"{table.name}: a spectrum needs two rows or more, with finite contrasts and some light"
        )
    if not PLAUSIBLE_UM[0] < wavelengths_um.min() <= wavelengths_um.max() < PLAUSIBLE_UM[1]:
        raise InputError(
            f"{table.name}: its wavelengths are not in µm; if they are in nm, head them wavelength_nm"
        )
    order = np.argsort(wavelengths_um)
    groups = np.array_split(order, min(len(order), _MAX_POINTS))
    points = [
        [float(f"{max(column[own].mean(), 0):.5g}") for own in groups]
        for column in (wavelengths_um, contrasts)
    ]
    name = re.sub(r"[^A-Za-z0-9_]+", "_", path.name.split(".")[0])[:30]
    return Spectrum(f"{name}_file" if name.lower() in (*BUILT_IN, "all", "") else name, *map(tuple, points))
