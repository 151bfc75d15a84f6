"""A chart as data, which `svg` draws for the page and `pdf` for a paper."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rsmcli.report.spelling import number, power_of_ten

# On paper. The page's style sheet has the same names, with a darker and a lighter set.
COLOURS = {
    "ours": "#1f66b8",
    "rival": "#d2601a",
    "third": "#1b8a63",
    "fourth": "#9455b5",
    "ink": "#1c2330",
    "soft": "#7b8496",
    **{
        f"shade{n}": colour
        for n, colour in enumerate(("#dbe9f6", "#b0d0ea", "#74add8", "#3a82c0", "#14508f"))
    },
}
CYCLE = ("ours", "rival", "third", "fourth")
Style = Literal["line", "dashed", "faint", "points", "rings", "area", "veil"]


@dataclass(frozen=True, eq=False)
class Series:
    """NaN breaks a line, and parts the outlines of an area. A veil is an area that lets the rest through."""

    x: ArrayLike
    y: ArrayLike
    style: Style
    colour: str
    label: str = ""  # in the legend
    x_err: ArrayLike = math.nan
    y_err: ArrayLike = math.nan
    names: Sequence[str] = ()  # written beside the points

    @property
    def columns(self) -> np.ndarray:
        """(4, point): x, y and their errors."""
        return np.array(np.broadcast_arrays(self.x, self.y, self.x_err, self.y_err), float).reshape(4, -1)

    @property
    def bars(self) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of its error bars, as one broken line."""
        x, y, x_err, y_err = self.columns
        gap = np.full_like(x, np.nan)
        across, up = [x, x, gap, x - x_err, x + x_err, gap], [y - y_err, y + y_err, gap, y, y, gap]
        return np.ravel(across, "F"), np.ravel(up, "F")


@dataclass(frozen=True)
class Axis:
    """From the left or the bottom. It runs backwards if `start` is the greater."""

    label: str
    start: float
    stop: float
    is_log: bool = False

    @classmethod
    def around(cls, label: str, values: Iterable[ArrayLike], is_log: bool = False) -> "Axis":
        """With a margin beyond these values."""
        every = np.concatenate([np.ravel(each) for each in values]).astype(float)
        every = every[np.isfinite(every) & ((every > 0) | (not is_log))]
        spread = (np.log10(every) if is_log else every) if len(every) else np.zeros(1)
        is_level = np.ptp(spread) <= 1e-9 * (is_log + abs(spread[0]))  # a flat median, but for rounding
        margin = (0.3 if is_log else 0.1 * abs(spread[0]) or 1) if is_level else 0.07 * np.ptp(spread)
        low, high = float(spread.min() - margin), float(spread.max() + margin)
        return cls(label, 10**low, 10**high, True) if is_log else cls(label, low, high)

    def share(self, values: ArrayLike) -> np.ndarray:
        """Where each value lies, from 0 at the start to 1 at the stop."""
        at, start, stop = (np.asarray(each, float) for each in (values, self.start, self.stop))
        if self.is_log:
            at, start, stop = np.log(np.maximum(at, 1e-300)), np.log(start), np.log(stop)
        return (at - start) / (stop - start)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Round values, and their labels."""
        low, high = sorted((self.start, self.stop))
        if self.is_log and high / low > 4:
            decades = math.log10(high / low)
            powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1, 1 + int(decades / 8))
            steps = (1, 2, 3, 5, 7) if decades < 1.1 else (1, 2, 5) if decades < 2.2 else (1,)
            values = [step * 10.0**power for power in powers for step in steps]
        else:
            power = 10.0 ** math.floor(math.log10((high - low) / 6))
            step = next(each * power for each in (1, 2, 5, 10) if (high - low) / (each * power) <= 6.001)
            values = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return [
            (value, _label(value, high < 0.2 and self.is_log)) for value in values if low <= value <= high
        ]


def _label(value: float, as_power: bool) -> str:
    if not as_power:
        return number(value, ".6g")
    digits, _, power = f"{value:.2e}".partition("e")
    return f"{float(digits):g}×".removeprefix("1×") + power_of_ten(int(power))


@dataclass(frozen=True, eq=False)
class Chart:
    """Later series are drawn over earlier ones."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    caption: str = ""

    @property
    def legend(self) -> list[Series]:
        """A series for each label."""
        return list({one.label: one for one in self.series if one.label}.values())


ASPECT = 1.42  # the width of a chart's frame over its height, on the page and on paper
