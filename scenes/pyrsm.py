"""PyRSM's results on β Pic, and our kernels run on its terms."""

from dataclasses import replace

import h5py
import numpy as np

from rsmcli.chain.likelihood import likelihood_ratios
from rsmcli.chain.markov import chain_scores
from rsmcli.detection.chain_maps import score_images
from rsmcli.detection.settings import Settings
from rsmcli.imaging.geometry import rings
from rsmcli.subtraction.registry import SUBTRACTORS
from rsmcli.subtraction.residuals import Residuals, subtract_band

SHAPE = (99, 99)
PLAIN_MAPS = [
    "apca_FR_gaussian",
    "apca_ST_gaussian",
    "apca_ST_laplace",
    "apca_FR_gaussian_forward",
    "apca-nmf-loci_FR_gaussian",
]


class Reference:
    def __init__(self, data, observation):
        with h5py.File(data / "betapic" / "reference.h5", "r", locking=False) as file:
            self.psf, fwhm_px = file["psf"][()], float(file.attrs["fwhm"])
            self.residuals, self.maps, self.orders = (
                {name: dataset[()] for name, dataset in file[group].items()}
                for group in ("residuals", "maps", "ring_order")
            )
        self.band, self.angles_deg = replace(observation.bands[0], fwhm_px=fwhm_px), observation.angles_deg

    def settings(self, name):
        combo, variance, distribution, *forward = name.split("_")
        used = {"components": 10, "segments": 1, "rotation": 0.5, "tolerance": 4e-3}
        is_forward = combo.startswith("fm")
        shared = {"crop": 7 if is_forward else 5, "variance": variance, "distribution": distribution}
        values = {t: {key: used[key] for key in SUBTRACTORS[t].keys} | shared for t in combo.split("-")}
        inner, outer = (12, 22) if is_forward else (9, 40)
        return Settings.of(
            values, values, inner=inner, outer=outer, estimator=(*forward, "forward-backward")[0]
        )

    def ours(self, name):
        settings = self.settings(name)
        return [
            next(
                subtract_band(
                    self.band,
                    self.angles_deg,
                    name,
                    parameters,
                    settings.rings(self.band.cube.shape[1:], name),
                )
            )
            for name, parameters in settings.techniques.items()
        ]

    def walk_as_it_does(self, name, residuals):
        """Our scores, with its pixel order and no warm-up."""
        settings, image, pixels = self.settings(name), np.full(SHAPE, np.nan), residuals[0].pixels
        for ring in residuals[0].rings:
            rows = pixels.rows(ring, ring + 1)
            order = pixels.row[*self.orders[str(ring)].T].astype(int) - rows.start
            ratios = [
                likelihood_ratios(part, ring, settings.techniques[part.technique]) for part in residuals
            ]
            image[pixels.y[rows], pixels.x[rows]] = chain_scores(
                ratios, settings.estimator, order, closed=False
            )
        return image

    def worst_error_on_its_residuals(self, name):
        """The largest difference in log10 of the score."""
        pixels = rings(SHAPE, 0, 48)
        residuals = [
            Residuals(
                "Lp",
                technique,
                self.band.fwhm_px,
                range(9, 41),
                pixels,
                pixels.pack(self.residuals[technique]),
                self.psf,
            )
            for technique in self.settings(name).techniques
        ]
        ours = self.walk_as_it_does(name, residuals)
        assert (np.isfinite(ours) == (self.maps[name] > 0)).all()
        return np.nanmax(np.abs(np.log10(ours / self.maps[name])))

    def residual_correlation(self, technique):
        (ours,) = self.ours(f"{technique}_FR_gaussian")
        rows = ours.pixels.rows(7, 39)  # all that its patches see, short of its shifted last annulus
        return np.corrcoef(
            ours.values[rows].ravel(), ours.pixels.pack(self.residuals[technique])[rows].ravel()
        )[0, 1]

    def map_agreement(self, name, its_walk=False):
        """From the raw frames: the correlation of the log10 scores, and their median absolute difference."""
        combo, residuals = name.split("_")[0], self.ours(name)
        image = (
            self.walk_as_it_does(name, residuals)
            if its_walk
            else score_images(residuals, [combo], self.settings(name))[combo]
        )
        inside = np.isfinite(image)
        ours, theirs = np.log10(image[inside]), np.log10(self.maps[name][inside])
        return np.corrcoef(ours, theirs)[0, 1], np.median(np.abs(ours - theirs))
