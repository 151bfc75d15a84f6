"""Discs to put into a sequence, as many faint point sources. The tests take them too."""

from dataclasses import replace

import numpy as np

from rsmcli.imaging.injection import Source, add_sources


def edge_on(inner_px, outer_px, pa_deg, per_px):
    """A line through the star. `per_px` gives the contrast of a pixel's length at each radius."""
    radii_px = np.arange(inner_px, outer_px, 1.0)
    return [
        Source(radius, pa_deg + side, contrast)
        for side in (0, 180)
        for radius, contrast in zip(radii_px, np.broadcast_to(per_px(radii_px), radii_px.shape), strict=True)
    ]


def belt(radius_px, inclination_deg, pa_deg, per_px):
    """A thin ring of even brightness, which piles up at its ends when it is inclined."""
    around = np.linspace(0, 2 * np.pi, int(2 * np.pi * radius_px), endpoint=False)
    places = radius_px * (np.cos(around) + 1j * np.cos(np.radians(inclination_deg)) * np.sin(around))
    return [Source(abs(place), pa_deg + np.degrees(np.angle(place)), per_px) for place in places]


def with_sources(field, sources):
    """The same sources in every band."""
    return replace(field, bands=tuple(add_sources(band, field.angles_deg, sources) for band in field.bands))
