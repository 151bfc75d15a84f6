"""Pictures of residuals, images and score maps."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rsmcli.detection.images import Images
from rsmcli.detection.maps import ScoreMap
from rsmcli.detection.origin import Origin
from rsmcli.detection.parts import Parts
from rsmcli.imaging.medians import median
from rsmcli.report.figures.panels import Canvas, panel_list, show_sky

_MAX_RESIDUALS = 6


def plot_residuals(path: Path, origin: Origin, bands: Sequence[Parts]) -> None:
    """For each band: the median of each subtractor's derotated residuals, and each detector's S/N."""
    count, scale = len(origin.settings.techniques), origin.identity.pixel_scale_mas
    shown = []
    for parts in bands:
        for one in parts.residuals:
            image = one.pixels.unpack(median(one.values))
            shown.append((image, f"{parts.band} {one.technique}", "median residual"))
        shown += [(one.snr, f"{parts.band} {name}", "S/N") for name, one in parts.detected.items()]
    with panel_list(path, len(shown), count, origin.identity.obs_id) as axes:
        for panel, (image, title, label) in zip(axes, shown, strict=True):
            show_sky(panel, image, scale, title, label, **_about_zero(image))


def _about_zero(image: np.ndarray) -> dict[str, Any]:
    top = np.nanpercentile(np.abs(image), 99.8)
    return {"cmap": "RdBu_r", "vmin": -top, "vmax": top}


def plot_images(path: Canvas, images: Images) -> None:
    """The S/N and error of all bands together, and the residuals of the first few."""
    identity, (snr, _, error) = images.observation.identity, images.all[:3]
    residuals = [image for image in images.all if image.kind == "residual"][:_MAX_RESIDUALS]
    scale, unit = identity.pixel_scale_mas, ", not calibrated" * (identity.flux_scale == "uncalibrated")
    with panel_list(path, 2 + len(residuals), 4, identity.obs_id) as (first, second, *others):
        top = max(min(np.nanmax(snr.pixels), 12), 5)
        show_sky(first, snr.pixels, scale, "S/N", "σ", cmap="magma", vmin=-3, vmax=top)
        show_sky(second, np.log10(error.pixels), scale, "1σ error", f"log₁₀ contrast{unit}", cmap="viridis")
        for panel, image in zip(others, residuals, strict=True):
            style = _about_zero(np.where(np.isnan(snr.pixels), np.nan, image.pixels))
            show_sky(panel, image.pixels, scale, f"{image.band} residual", "the cube's units", **style)


def plot_maps(path: Path, maps: Sequence[ScoreMap]) -> None:
    """Each map's scores, on a logarithmic scale."""
    origin, per_band = maps[0].origin, len({score_map.combo for score_map in maps})
    title = origin.identity.obs_id + (", angles reversed" if origin.reversed else "")
    with panel_list(path, len(maps), min(per_band, 7), title) as axes:
        for panel, score_map in zip(axes, maps, strict=True):
            image, scale = np.log10(score_map.scores), origin.identity.pixel_scale_mas
            show_sky(
                panel, image, scale, score_map.label, "log₁₀ score", cmap="magma", vmin=np.nanmedian(image)
            )
