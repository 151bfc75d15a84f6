"""The spectra that are looked for: a planet's contrast against wavelength."""

from dataclasses import dataclass

import numpy as np

from rsmcli.errors import InputError

FLAT = "flat"
MAX_SPECTRA = 8
_OVERHANG = 0.02  # by so large a share of its wavelength, a channel may lie beyond a spectrum's end
_GRID_UM = np.geomspace(0.4, 30, 400)
# Between its bands of water and methane a T dwarf shines in these windows: (µm, width, height in contrast).
_WINDOWS = ((1.08, 0.035, 0.55), (1.27, 0.04, 1.0), (1.575, 0.04, 0.95), (2.08, 0.06, 0.8), (4.1, 0.35, 8.0))
_BUILT_IN = {
    FLAT: np.ones(len(_GRID_UM)),
    # 1400 K beside 8000 K
    "red": np.expm1(1.8 / _GRID_UM) / np.expm1(10.3 / _GRID_UM),
    "methane": 0.03 + sum(top * np.exp(-(((_GRID_UM - um) / width) ** 2) / 2) for um, width, top in _WINDOWS),
}
BUILT_IN = tuple(_BUILT_IN)


@dataclass(frozen=True)
class Spectrum:
    """A shape alone: its level does not matter. One that is built in has a name and no table."""

    name: str
    wavelengths_um: tuple[float, ...] = ()  # rising
    contrasts: tuple[float, ...] = ()

    def at(self, channels_um: np.ndarray) -> np.ndarray:
        """By channel, with a mean of 1."""
        known_um, known = np.array(self.wavelengths_um), np.array(self.contrasts)
        if not len(known):
            known_um, known = _GRID_UM, np.asarray(_BUILT_IN[self.name])
        if channels_um.min() < known_um[0] * (1 - _OVERHANG) or channels_um.max() > known_um[-1] * (
            1 + _OVERHANG
        ):
            raise InputError(
                f"spectrum {self.name} runs from {known_um[0]:g} to {known_um[-1]:g} µm, "
                f"but the channels from {channels_um.min():g} to {channels_um.max():g}"
            )
        # A finer table is averaged over each channel, which reaches half-way to its nearest neighbour.
        gaps = np.abs(channels_um[:, None] - channels_um) + np.diag(np.full(len(channels_um), np.inf))
        widths = np.minimum(gaps.min(axis=1), 0.04 * channels_um)
        shares = np.interp(
            channels_um[:, None] + widths[:, None] * np.linspace(-0.5, 0.5, 201), known_um, known
        ).mean(1)
        if not shares.any():
            raise InputError(f"spectrum {self.name} has no light in any channel")
        return shares / shares.mean()
