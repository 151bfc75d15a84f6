"""Find the sources that stand out, so that the noise can be learnt without them."""

from collections.abc import Sequence

import numpy as np

from rsmcli.errors import InputError, warn
from rsmcli.evidence.scan import Scan
from rsmcli.evidence.spectra import FLAT
from rsmcli.evidence.views import View, Views
from rsmcli.imaging.geometry import rings
from rsmcli.imaging.injection import Spectral
from rsmcli.parallel import spread
from rsmcli.sources.fit import Fit, fit_sources, neighbours
from rsmcli.sources.suspects import CLOSE_FWHM, ROUGHLY_RESOLVED, Suspect, least_sigmas, next_suspects

MAX_SOURCES = 30
# Taken out together, the brightest speckles would each stand twice as high. So twins stay in the noise,
# unless their fits reach so many σ, or they move by so many FWHM.
_TWIN_SIGMAS, _SLOW_FWHM = 30.0, 3.0
_MOST_LIFTED = 4.0  # times its peak, by a fit of noise; near the star a source's own peak levels off
_MAX_ROUNDS = 12
_BRIGHT_SIGMAS = 15.0  # a higher peak is first fitted roughly
_DOUBTFUL_SIGMAS = 6.0  # a lower fit is often of noise, so it is first judged on the rings up to its own…
_NEARBY_FWHM = 3.0  # …and this much further


def _scan(views: Views, view: View, without: Sequence[Spectral], within: float = np.inf) -> Scan:
    """The frames `without` these sources, on the wide sky; or else on the mapped rings `within` a radius."""
    mapped, pixels = view.rings, views.searched(view)
    if mapped.start + 1 < within < mapped.stop:
        mapped = range(mapped.start, int(within))
        pixels = rings(pixels.shape, mapped.start, mapped.stop)
    filtered = view.whiten(without, within=np.inf if mapped == view.rings else within, threads=views.threads)
    return Scan.of(filtered, pixels, mapped, view.spectra, threads=views.threads)


def scans_of(views: Views, without: Sequence[Spectral]) -> list[Scan]:
    """Each view of the frames `without` these sources, on the wide sky."""
    scans = spread(lambda view: _scan(views, view, without), views.all[::-1], views.threads)[::-1]
    for view, scan in zip(views.all, scans, strict=True):
        if np.isnan(scan.noise[FLAT].scale).all():
            raise InputError(
                f"band {view.name}: on the rings that are mapped, the frames are blank or hold no noise"
            )
    return scans


def _scale(scan: Scan, source: Spectral) -> float:
    return float(scan.noise[FLAT].scale.take(int(source.radius_px), mode="clip"))


def has_twin(source: Spectral, others: Sequence[Spectral], fwhm_px: float) -> bool:
    """Whether it may be one of a pair of speckles, as about as much light lies opposite."""
    twins = (one for one in others if abs(one.place + source.place) < fwhm_px / 2)
    return any(one.contrasts.sum() > source.contrasts.sum() / 2 for one in twins)


def _is_slow(views: Views, source: Spectral) -> bool:
    steps_fwhm = source.radius_px * np.radians(np.diff(np.sort(views.observation.angles_deg))) / views.fwhm_px
    return bool(steps_fwhm.clip(max=1).sum() <= _SLOW_FWHM)  # a long step shows no more than a short one


class _Search:
    """The sources so far, and each view of the frames without them."""

    def __init__(self, views: Views) -> None:
        self.views, self.found, self.tried = views, list[Suspect](), list[Spectral]()
        self.scans, self.is_stale = scans_of(views, []), False  # it is stale once a source has gone
        self.is_mapped = np.any([scan.is_mapped for scan in self.scans], axis=0)
        self.least = least_sigmas(views, self.is_mapped)

    @property
    def sources(self) -> list[Spectral]:
        return [one.source for one in self.found]

    def suspects(self) -> list[Suspect]:
        """The next peaks to try."""
        new = next_suspects(self.views, self.scans, self.least, self.found, self.tried)
        if new and len(self.found) == MAX_SOURCES:
            warn(f"more than {MAX_SOURCES} sources stand out; the rest stay in the noise, and seem too faint")
        return new[: MAX_SOURCES - len(self.found)]

    def _margin(self, one: Suspect, fit: Fit, scan: Scan) -> float:
        """Above 1, it stays. Off the map a new fit can run away, as the frames hardly show its source."""
        shape = self.least.shape
        y, x = np.rint(fit.source.pixel(shape)).clip(0, np.subtract(shape, 1)).astype(int)
        if not (fit.is_settled or self.is_mapped[y, x] or one in self.found):
            return 0.0
        sigmas = min(max(one.height, fit.snr / _MOST_LIFTED), fit.snr)
        return float(np.nan_to_num(sigmas / self.least[y, x] / _scale(scan, fit.source)))

    def _is_noise(self, one: Suspect, fit: Fit, sources: Sequence[Spectral]) -> bool:
        within = fit.source.radius_px + _NEARBY_FWHM * self.views.fwhm_px
        return self._margin(one, fit, _scan(self.views, self.views.all[one.view], sources, within)) < 1

    def fit(self, new: Sequence[Suspect] = ()) -> None:
        """All together. One stays if its peak, and its fit too, stand out of the noise that is then left."""
        views, starts, peaks = self.views, [one.source for one in new], [*self.found, *new]
        if any(one.height > _BRIGHT_SIGMAS for one in new):
            starts = [
                fit.source for fit in fit_sources(views, starts, self.sources, resolved=ROUGHLY_RESOLVED)
            ]
        fits = fit_sources(views, self.sources + starts)
        sources, tried = [fit.source for fit in fits], [*zip(new, fits[len(self.found) :], strict=True)]
        is_doubtful = bool(new) and all(fit.snr < _DOUBTFUL_SIGMAS for _, fit in tried)
        if is_doubtful and all(self._is_noise(*one, sources) for one in tried):
            self.tried += [one.source for one in new]
            return
        self.scans = []  # for their memory
        self.scans, gone = scans_of(views, sources), []
        margins = np.array(
            [self._margin(*pair, self.scans[pair[0].view]) for pair in zip(peaks, fits, strict=True)]
        )
        # Of close neighbours only the weakest goes, as the others may then stand.
        for own in neighbours(sources, CLOSE_FWHM * views.fwhm_px):
            gone += [own[margins[own].argmin()]] * bool(margins[own].min() < 1)
        if any(fits[n].snr > _BRIGHT_SIGMAS for n in range(len(self.found), len(fits)) if n not in gone):
            self.tried = []  # they were judged against a noise that it swelled
        self.tried += [peaks[number].source for number in gone]
        self.found = [
            Suspect(fits[n].source, one.view, max(one.height, fits[n].snr))
            for n, one in enumerate(peaks)
            if n not in gone
        ]
        self.is_stale = bool(gone)

    def drop_twins(self) -> None:
        """They can be judged only once all other sources are out of the noise."""
        kept = [
            one
            for one in self.found
            if one.height > _TWIN_SIGMAS * _scale(self.scans[one.view], one.source)
            or not (
                _is_slow(self.views, one.source) and has_twin(one.source, self.sources, self.views.fwhm_px)
            )
        ]
        self.found, self.is_stale = kept, self.is_stale or len(kept) < len(self.found)


def find_sources(views: Views) -> tuple[list[Spectral], list[Scan]]:
    """The sources, and each view of the frames without them."""
    search = _Search(views)
    for _ in range(_MAX_ROUNDS):
        # Once a source has gone, its neighbours are refitted before any peak is believed.
        if search.is_stale:
            search.fit()
        elif new := search.suspects():
            search.fit(new)
        else:
            break
    search.drop_twins()
    while search.is_stale:
        search.fit()
    return search.sources, search.scans
