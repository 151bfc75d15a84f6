"""Put faint planets into the raw frames and score them with the kernels of `psfsub` and `rsm`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsmcli.detection.combinations import MapKey, members
from rsmcli.detection.maps import Chained, Scores, scores_of
from rsmcli.detection.noise_level import sigma_profile
from rsmcli.detection.prepared import Prepared, Sky
from rsmcli.detection.settings import Settings
from rsmcli.evidence.spectra import FLAT
from rsmcli.imaging.geometry import radii, rings, shared_rings, to_pixel
from rsmcli.imaging.injection import Source, Spectral
from rsmcli.imaging.observation import Observation
from rsmcli.imaging.peaks import disc
from rsmcli.parallel import spread
from rsmcli.subtraction.residuals import Residuals

APART_FWHM = 4.0  # planets that share a run keep this far from each other, and from real sources
_MODELLED_FWHM = 1.5
_PLACING_TRIES = 60
_APCA_MARGIN_PX = 20  # past its last ring, for its patches and its last annulus


@dataclass(frozen=True, eq=False)
class Probe:
    """An observation, ready to be mapped again and again with planets in it.

    A planet bends the modes, and so its own forward models: those near it, on the rings that its peak is read
    from, are made anew. Elsewhere the planet-free ones serve.
    """

    prepared: Prepared
    combos: tuple[str, ...]
    rings: frozenset[int]  # the rings that are scored
    skies: Sequence[Sky]  # by band, and then perhaps the channels together; with no planet added

    @classmethod
    def of(cls, prepared: Prepared, combos: Sequence[str], wanted: Iterable[int]) -> "Probe":
        """For scores on the `wanted` rings, and on any that theirs depend on."""
        if prepared.settings.joint_bands or any(MapKey("", combo).detectors for combo in combos):
            wanted = prepared.settings.rings(prepared.observation.shape)
        return cls(prepared, tuple(combos), frozenset(wanted), prepared.skies(combos))

    @cached_property
    def empty(self) -> Scores:
        """The scores with no planet added."""
        return scores_of([sky.chained for sky in self.skies], self.prepared.origin)

    @property
    def observation(self) -> Observation:
        """Whose bands are mapped."""
        return self.prepared.observation

    @property
    def settings(self) -> Settings:
        """How the maps are made."""
        return self.prepared.settings

    @property
    def fwhms(self) -> dict[str, float]:
        """Each band's FWHM."""
        return {band.name: band.fwhm_px for band in self.observation.bands}

    @property
    def found_yx(self) -> np.ndarray:
        """(source, 2): the offsets from the star of the sources that are taken out."""
        return np.reshape([one.pixel((0, 0)) for one in self.prepared.removed(0)], (-1, 2))

    @cached_property
    def mapped(self) -> np.ndarray:
        """(y, x): where the maps have scores."""
        return np.any([np.isfinite(image) for image in self.empty.values()], axis=0)

    def apca_sigmas(self, band: int, radii_px: np.ndarray) -> np.ndarray:
        """APCA's 1σ contrast at these radii."""
        frames = self.prepared.frames(band % len(self.fwhms)).cropped(self.settings.outer + _APCA_MARGIN_PX)
        return sigma_profile(
            frames, self.observation.angles_deg, self.settings, radii_px, self.prepared.threads
        )

    def rough_sigmas(self, band: int, radii_px: np.ndarray) -> np.ndarray:
        """About the maps' 1σ contrast at these radii: `tcov`'s if they have a detector, else APCA's."""
        if not any(MapKey("", combo).detectors for combo in self.combos):
            return self.apca_sigmas(band, radii_px)
        error, distance = self.prepared.analysis.images(band)[FLAT].error, radii(self.observation.shape)
        error, distance = error[np.isfinite(error)], distance[np.isfinite(error)]
        offsets = (np.abs(distance - radius_px) for radius_px in radii_px)
        return np.array([np.median(error[offset <= offset.min() + 1]) for offset in offsets])

    def images(self, sources: Sequence[Sequence[Source]]) -> Scores:
        """The scores with these sources in each band. Their places are the same in all."""
        bins = self.prepared.analysis.views.bins
        planets = [
            Spectral(own[0].radius_px, own[0].pa_deg, bins.spread(np.array([one.contrast for one in own])))
            for own in zip(*sources, strict=True)
        ]
        return self.scores(planets)

    def scores(self, planets: Sequence[Spectral]) -> Scores:
        """With these planets in the frames."""
        prepared, shape = self.prepared, self.observation.shape
        settings = self.settings.only(members("-".join(self.combos)))

        def chained(band: int) -> Chained:
            own, sky = np.zeros(shape, bool), self.skies[band]
            for planet in planets:
                y, x = disc(
                    shape, *planet.pixel(shape), _MODELLED_FWHM * (fwhm_px := sky.chained.parts.fwhm_px)
                )
                own[y, x] |= np.isin(
                    radii(shape)[y, x].astype(int), [*rings_about([planet.radius_px], fwhm_px)]
                )
            only = shared_rings(sky.rings, range(min(self.rings), max(self.rings) + 1))
            parts = prepared.with_planets(band, planets, settings, only, own)
            residuals = [self._completed(one, sky, own) for one in parts.residuals]
            parts = replace(parts, residuals=residuals, relative_responses=prepared.relative_responses)
            made = Chained.of(parts, self.combos, self.settings, prepared.threads, self.rings)
            return replace(made, empty=sky.chained.chains)

        return scores_of(spread(chained, range(len(self.skies)), prepared.threads), prepared.origin)

    def _completed(self, part: Residuals, sky: Sky, near: np.ndarray) -> Residuals:
        """With the sky's forward models, but for those that were made anew."""
        if (models := sky.models[part.technique]) is None:
            return part
        targets = rings(part.pixels.shape, sky.rings.start, part.rings.stop)
        models = models[own := targets.rows(part.rings.start, part.rings.stop)]
        if part.models is not None:
            models = models.copy()
            models[near[targets.y[own], targets.x[own]]] = part.models
        return replace(part, models=models)


def rings_about(radii_px: Iterable[float], fwhm_px: float) -> set[int]:
    """The rings within half a FWHM of any of these radii."""
    return {ring for r in radii_px for ring in range(int(r - fwhm_px / 2), int(r + fwhm_px / 2) + 1)}


def place(
    radii_px: np.ndarray,
    preferred_deg: np.ndarray,
    fwhm_px: float,
    avoid_yx: np.ndarray,
    rng: np.random.Generator,
    allowed: np.ndarray | None = None,
) -> np.ndarray:
    """A position angle for each planet of one run: the preferred one if there is room, else any with room.

    NaN where there is none. `avoid_yx` is (source, 2), as offsets from the star. If there is an image of
    `allowed` pixels, planets go on those alone.
    """
    taken, angles_deg = list(avoid_yx), np.full(len(radii_px), np.nan)
    for index, radius_px in enumerate(radii_px):
        tries = np.append(preferred_deg[index], rng.uniform(0, 360, _PLACING_TRIES)) % 360
        if allowed is not None:
            tries = tries[allowed[*np.rint(to_pixel(allowed.shape[:2], radius_px, tries)).astype(int)]]
        places = np.column_stack(to_pixel((0, 0), radius_px, tries))
        distances = np.linalg.norm(places[:, None] - np.reshape(taken, (-1, 2)), axis=2)
        free = np.flatnonzero((distances >= APART_FWHM * fwhm_px).all(axis=1))
        if len(free):
            angles_deg[index] = tries[free[0]]
            taken.append(places[free[0]])
    return angles_deg
