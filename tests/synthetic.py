"""Maps made to order, for the steps that come after `rsm`."""

from dataclasses import replace

import numpy as np
from scipy import stats

from rsmcli.detection.maps import ScoreMap
from rsmcli.detection.origin import Origin
from rsmcli.detection.scores import to_scores
from rsmcli.detection.settings import Settings
from rsmcli.imaging.geometry import radii, to_pixel
from rsmcli.imaging.observation import Identity

SHAPE = (141, 141)


def noise_map(seed, law=None, band="H2", name=None):
    ring = radii(SHAPE).astype(int)
    noise = (law or stats.gumbel_r()).rvs(SHAPE, random_state=seed)
    scores = np.where(
        (ring >= 9) & (ring <= 60), np.exp(-10 - ring / 10 + noise * (0.3 + ring / 200)), np.nan
    )
    name = name or f"map-{seed}"
    origin = Origin(Identity(name, name, "2020-01-01", 10.0, "given"), name, Settings.of(["apca"], outer=60))
    return ScoreMap(origin, band, "apca", 4.0, scores)


def significance_map(seed, law=None, name=None):
    """Of `tcov`, whose noise has a spread of about 1 on every ring."""
    plain, noise = noise_map(seed, name=name), (law or stats.norm()).rvs(SHAPE, random_state=seed)
    return replace(plain, combo="tcov", scores=to_scores(noise) + 0 * plain.scores)


def with_source(score_map, radius_px, pa_deg, score):
    y, x = to_pixel(SHAPE, radius_px, pa_deg)
    shape = np.exp(-((np.arange(SHAPE[0])[:, None] - y) ** 2 + (np.arange(SHAPE[1]) - x) ** 2) / 8)
    return replace(score_map, scores=np.maximum(score_map.scores, 1e-7 * (score / 1e-7) ** shape))
