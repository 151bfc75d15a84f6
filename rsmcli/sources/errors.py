"""The covariance of fitted sources: the noise of their readings, over how those answer to the unknowns.

Both are measured. The answer is to small changes that are put into the frames. The noise is that of the same
readings all round the sources' ring, in the sky and in a null.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from rsmcli.evidence.nulls import Null, track_of
from rsmcli.evidence.spectra import FLAT
from rsmcli.evidence.views import View
from rsmcli.filters.matched import TRUE_TRACK, Track
from rsmcli.filters.tcov import Filtered
from rsmcli.imaging.bins import wavelengths_um
from rsmcli.imaging.injection import Spectral
from rsmcli.sources.fit import System, filters_for, inverse_of

_CHANGE_SIGMAS = 0.3
# Sources that are further apart, or whose rings are, do not feel each other, and are changed at once.
_APART_FWHM, _RINGS_APART_FWHM = 8.0, 3.0
_CLEAR_FWHM = 1.25  # of a sample of the noise, from any source
_RINGS_FWHM = np.array([-0.6, -0.3, 0.0, 0.3, 0.6])  # the samples' distances from the source's own ring
_MAX_AROUND = 120
_OUTLIER = 3.0  # times the median size of the samples: one has landed on a source


def covariances(groups: Sequence[System], without: Sequence[Spectral]) -> list[np.ndarray]:
    """Of each system's unknowns, in frames `without` all the sources. It is 0 where none is measured."""
    filters, found = filters_for(groups, without), []
    curvatures = [system.curvature(system.information(filters)) for system in groups]
    changes = [_changes(*pair) for pair in zip(groups, curvatures, strict=True)]
    answers = [
        -np.tile(system.readings(filters, system.places), (len(own), 1))
        for system, own in zip(groups, changes, strict=True)
    ]
    for batch in _batches(groups):
        for turn in range(max(len(changes[number]) for number in batch)):
            changed = [number for number in batch if turn < len(changes[number])]
            after = filters_for(
                groups, without, [one for n in changed for one in groups[n].changes(changes[n][turn])]
            )
            for number in changed:
                answers[number][turn] += groups[number].readings(after, groups[number].places)
    for system, curvature, change, answer in zip(groups, curvatures, changes, answers, strict=True):
        # The first change stands for all those that were not tried.
        response = curvature * (change[0] @ answer[0] / _CHANGE_SIGMAS**2 if len(change) else 1)
        dual = np.linalg.pinv(change @ curvature @ change.T, 1e-3) @ change @ curvature
        inverse = inverse_of(response + (answer.T - response @ change.T) @ dual)
        found.append(inverse @ _noise(system, filters, curvature, without) @ inverse.T)
    return found


def _changes(system: System, curvature: np.ndarray) -> np.ndarray:
    """(change, unknown): of contrasts, and moves north and east; each all alike, and up and down."""
    count, n_channels = system.spectra.shape
    order = np.argsort(np.argsort(wavelengths_um(system.views.observation), kind="stable"))
    kinds = np.array([[*(-1) ** order, 0, 0], [1] * n_channels + [0, 0], *np.eye(n_channels + 2)[-2:]])
    signs = np.array([np.ones(count), (-1) ** np.arange(count)])
    changes = np.kron(signs[: 1 + (count > 1)], kinds[int(n_channels == 1) :])
    sizes = np.sqrt(np.abs(np.einsum("cu,uv,cv->c", changes, curvature, changes)))
    return _CHANGE_SIGMAS * changes[sizes > 0] / sizes[sizes > 0, None]


def _batches(groups: Sequence[System]) -> list[list[int]]:
    """The numbers of systems that do not feel each other's changes."""

    def are_apart(one: System, other: System) -> bool:
        ours, theirs, fwhm_px = one.places[:, None], other.places, one.views.fwhm_px
        by_ring = np.abs(np.abs(ours) - np.abs(theirs)).min() > _RINGS_APART_FWHM * fwhm_px
        return bool(by_ring or np.abs(ours - theirs).min() > _APART_FWHM * fwhm_px)

    batches: list[list[int]] = []
    for number, system in enumerate(groups):
        free = (batch for batch in batches if all(are_apart(system, groups[other]) for other in batch))
        if (batch := next(free, None)) is None:
            batches.append(batch := [])
        batch.append(number)
    return batches


def _samples(
    system: System, filters: Mapping[View, Filtered], track: Track, without: Sequence[Spectral]
) -> np.ndarray:
    """(sample, unknown): the system's readings, turned about the star and scaled to its own noise."""
    fwhm_px, middles = system.views.fwhm_px, np.array([one.place for one in system.sources])
    middle, grid = middles.mean(), system.measuring[0].grid
    count = int(np.clip(4 * np.pi * abs(middle) / fwhm_px, 8, _MAX_AROUND))
    turns = np.exp(2j * np.pi * np.arange(count) / count)[:, None, None]
    places = turns * (system.places + _RINGS_FWHM[:, None] * fwhm_px * np.exp(1j * np.angle(middle)))
    places = places.reshape(-1, len(system.places))
    centres = places[:, :: len(system.places) // len(middles)]
    # A fit has taken the noise with it. A null shows that place turned.
    turn = np.exp(1j * np.radians((track.stretch - 1) * grid.angles_deg.mean()))
    apart_px = np.abs(centres[..., None] - turn * np.array([one.place for one in without])).min(axis=(1, 2))

    def weight(places: np.ndarray, track: Track) -> np.ndarray:
        each = [filters[view].a(places.ravel(), view.spectra[FLAT][None], track) for view in system.measuring]
        return np.sum(each, axis=(0, 1)).reshape(places.shape).mean(axis=-1)

    shares = weight(centres, track) / (weight(middles, TRUE_TRACK) or np.inf)
    shown = filters[system.measuring[-1]].shown(centres.ravel(), track).reshape(centres.shape).min(axis=1)
    is_clear = (apart_px > _CLEAR_FWHM * fwhm_px) & (shares > 0) & (shown >= 0.5 * shown.max())
    return system.readings(filters, places[is_clear], track) / np.sqrt(shares[is_clear, None])


def _noise(
    system: System, filters: Mapping[View, Filtered], curvature: np.ndarray, without: Sequence[Spectral]
) -> np.ndarray:
    """The covariance of a system's readings. The samples are few, so it is shrunk towards the model's."""
    tracks = TRUE_TRACK, track_of(Null(), system.measuring[-1].grid)
    samples = np.vstack([_samples(system, filters, track, without) for track in tracks])
    scale, noise = np.sqrt(np.abs(np.diag(curvature))), 0 * curvature
    if not len(samples) or not (used := np.flatnonzero(scale)).size:
        return curvature
    values, vectors = np.linalg.eigh(curvature[np.ix_(used, used)] / np.outer(scale[used], scale[used]))
    root = scale[used, None] * vectors * np.sqrt(np.maximum(values, 1e-6))
    white = np.linalg.solve(root, samples[:, used].T)
    sizes = np.sqrt(np.mean(white**2, axis=0))
    white = white[:, sizes <= _OUTLIER * np.median(sizes)]
    # The samples lie half a FWHM apart round the ring, and closer across it.
    measured, independent = white @ white.T / white.shape[1], white.shape[1] / 8
    share = len(used) / (len(used) + independent)
    shrunk = (1 - share) * measured + share * np.diag(np.diag(measured))
    # What is measured may be low by chance.
    noise[np.ix_(used, used)] = (
        root @ shrunk @ root.T * (1 + (1 + (1 - share) ** 2 * len(used)) / (independent + 1))
    )
    return noise
