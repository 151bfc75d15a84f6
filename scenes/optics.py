"""Planet-free sequences propagated by hcipy, on which methods are reported and never tuned.

The instrument is like SPHERE/IRDIS: the VLT's pupil, an apodised Lyot coronagraph, and 12.25 mas pixels. It
shares no optics with `rsm simulate`. Each band is monochromatic, and the turbulence, which an exposure
averages, is taken to first order. The constants are round guesses at that instrument on a fair night.

Lengths are in metres at the telescope's pupil, and angles on the sky in radians, unless a name says not.
"""

import hashlib
import os
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import hcipy
import numpy as np
from scipy import ndimage, signal

from rsmcli.imaging.observation import Band, Identity, Observation
from rsmcli.imaging.psf import centre_psf

CACHE = Path(__file__).parent.parent / "build" / "optics"
_SOURCE = Path(__file__).read_bytes()

MAS = np.radians(1 / 3.6e6)
PIXEL_SCALE_MAS = 12.25
FILTERS = {1.593: "H2", 1.667: "H3", 2.11: "K1", 2.251: "K2"}
PSF_SIZE_PX = 41

DIAMETER = 8.0
MASK_DIAMETER_MAS = 185
APODISER_MASK_MAS = 165  # the mask that the apodiser is made for: 4 λ/D in H
STOP_MARGIN = 0.12  # by which the Lyot stop overlaps every edge of the pupil

EXPOSURE_S = 64
STAR_PEAK_ELECTRONS = 2e7  # of a perfect, unocculted image in one exposure
SKY_ELECTRONS = 100
READ_NOISE_ELECTRONS = 6
FLAT_ERROR = 0.005
LASTING_SHARE = 0.85  # of the variance of the static errors, from one star to the next

CONTROL_RADIUS = 2.5  # cycles per metre, which is 20 λ/D
LOOP_DELAY_S = 2.5e-3
SENSOR_NOISE = 2e-17  # the flat floor of the corrected path's spectrum, in m² per (cycle/m)²
HALO_LIFETIME_S = 0.05  # of a speckle of the corrected turbulence
JITTER_MAS = 2.5  # on each axis, within an exposure
POINTING_MAS = 0.6  # on each axis, between exposures


@dataclass(frozen=True)
class Night:
    """What to simulate. The same night always gives the same frames."""

    seed: int
    frames: int = 48
    size_px: int = 91
    wavelengths_um: tuple[float, ...] = (1.593, 1.667)
    rotation_deg: float = 45
    seeing_arcsec: float = 0.8
    wind_speed_ms: float = 6
    optics: int | None = None  # stars with one such seed share the flat field, and part of the static errors


@dataclass(frozen=True)
class _Surface:
    """An optic's error of path: a static part, and one that drifts."""

    distance_km: float  # from the pupil; 40 km at the telescope is 1 m in a beam of 40 mm
    exponent: float  # of the power spectrum
    static_nm: float
    drift_nm: float
    lifetime_s: float


_SURFACES = (
    _Surface(0, -2.3, static_nm=40, drift_nm=8, lifetime_s=2400),
    _Surface(0, -2.3, static_nm=0, drift_nm=2, lifetime_s=120),
    _Surface(0, -4.0, static_nm=15, drift_nm=6, lifetime_s=400),
    _Surface(120, -2.3, static_nm=20, drift_nm=4, lifetime_s=3600),
    _Surface(-350, -2.3, static_nm=15, drift_nm=3, lifetime_s=3600),
)
# Behind the stop and the beam splitter, each band has optics of its own.
_CAMERA = _Surface(0, -2.3, static_nm=10, drift_nm=0, lifetime_s=np.inf)


@dataclass(frozen=True)
class _Weather:
    """The air during one exposure."""

    seeing_arcsec: float
    wind_speed_ms: float
    wind_angle: float  # counter-clockwise from the detector's x axis
    transparency: float

    def along_wind(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return x * np.cos(self.wind_angle) + y * np.sin(self.wind_angle)

    def spectrum(self, fx: np.ndarray, fy: np.ndarray) -> np.ndarray:
        """The power of the path that the adaptive optics leave, in m² per (cycle/m)².

        Beyond the control radius it is von Kármán's. Within, it is what the wind brings during the loop's
        delay: half from a layer aloft at twice the ground's speed, half from layers that blow every way.
        """
        fried = hcipy.seeing_to_fried_parameter(self.seeing_arcsec)
        frequency = np.hypot(fx, fy)
        phase = 0.0229 * fried ** (-5 / 3) * (frequency**2 + 1 / 25**2) ** (-11 / 6)  # outer scale of 25 m
        path = phase * (500e-9 / (2 * np.pi)) ** 2
        aloft, others = 2 * self.wind_speed_ms * self.along_wind(fx, fy), 5 * frequency
        lag = (2 * np.pi * LOOP_DELAY_S) ** 2 * (aloft**2 + others**2) / 2
        return np.where(frequency < CONTROL_RADIUS, path * np.minimum(lag, 1) + SENSOR_NOISE, path)


class _Instrument:
    """The optics from the pupil to the detector. Images are (y, x), and a perfect star's peak is 1."""

    def __init__(self, samples: int, size_px: int) -> None:
        self.grid = hcipy.make_pupil_grid(samples, 1.05 * DIAMETER)
        fine = hcipy.make_supersampled_grid(self.grid, 8)
        pupil = hcipy.make_vlt_aperture()(fine)
        clearance = ndimage.distance_transform_edt(pupil.shaped) * fine.delta[0]
        stop = hcipy.Field((clearance > STOP_MARGIN).ravel().astype(float), fine)
        self.stop = hcipy.subsample_field(stop, 8, self.grid)
        self.pupil = hcipy.subsample_field(pupil, 8, self.grid) * self._apodiser()
        self.coronagraph = hcipy.LyotCoronagraph(self.grid, 1 - _disc(MASK_DIAMETER_MAS), self.stop)
        self.camera = hcipy.FraunhoferPropagator(self.grid, _pixels(size_px))
        self.psf_camera = hcipy.FraunhoferPropagator(self.grid, _pixels(PSF_SIZE_PX))
        self.wide = _pixels(size_px + PSF_SIZE_PX - 1)  # all the sky whose light reaches the frame
        self.fourier = hcipy.FastFourierTransform(self.grid, q=1)
        self.frequencies = [np.asarray(axis) / (2 * np.pi) for axis in self.fourier.output_grid.coords]
        self.throughput, self.fresnel = cache(self._throughput), cache(self._fresnel)
        self._planes = np.array([np.ones(self.grid.size), self.grid.x, self.grid.y]).T
        self._fit_plane = np.linalg.pinv(self._planes * np.asarray(self.pupil)[:, None]) * np.asarray(
            self.pupil
        )

    def _apodiser(self) -> hcipy.Field:
        """The pupil's prolate function: the amplitude that puts the most light on the mask."""
        mask = _disc(APODISER_MASK_MAS)
        to_mask = hcipy.FraunhoferPropagator(self.grid, mask.grid)
        inside = hcipy.evaluate_supersampled(hcipy.make_vlt_aperture(with_spiders=False), self.grid, 4)
        amplitude = self.grid.ones()
        for _ in range(20):
            focus = to_mask(hcipy.Wavefront(inside * amplitude, 1.6e-6))
            focus.electric_field *= mask
            amplitude = to_mask.backward(focus).amplitude
            amplitude /= (inside * amplitude).max()
        return amplitude

    def screen(self, spectrum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A random path with this power at `frequencies`, less the tilt that the pointing loop takes out."""
        noise = self.fourier.forward(hcipy.Field(rng.standard_normal(self.grid.size), self.grid))
        path = np.asarray(self.fourier.backward(noise * np.sqrt(spectrum)).real) / self.grid.delta[0]
        return path - self._planes @ (self._fit_plane @ path)

    def _fresnel(self, distance_km: float, wavelength: float) -> hcipy.FourierFilter:
        """Near-field propagation. Surfaces are periodic and wider than the beam, so they need no padding.

        `hcipy.FresnelPropagator` changes its method on a fine grid, to one that needs padding.
        """

        def transfer(angular: hcipy.Grid) -> hcipy.Field:
            phase = 1e3 * distance_km * wavelength * (angular.x**2 + angular.y**2) / (4 * np.pi)
            return hcipy.Field(np.exp(-1j * phase), angular)

        return hcipy.FourierFilter(self.grid, transfer, q=1)

    def field(self, paths: dict[_Surface, np.ndarray], wavelength: float) -> hcipy.Field:
        """Starlight in the apodised pupil, after every surface."""
        field = self.grid.ones(dtype=complex)
        for surface, path in paths.items():
            error = np.exp(2j * np.pi * path / wavelength)
            if surface.distance_km:
                to_surface = self.fresnel(surface.distance_km, wavelength)
                field = to_surface.backward(to_surface.forward(field) * error)
            else:
                field = field * error
        return field * self.pupil

    def tilted(self, field: hcipy.Field, offset_mas: complex, wavelength: float) -> hcipy.Field:
        """The field of a star at x + iy from the axis."""
        path = MAS * (offset_mas.real * self.grid.x + offset_mas.imag * self.grid.y)
        return field * np.exp(2j * np.pi * path / wavelength)

    def occulted(self, field: hcipy.Field, wavelength: float, camera: np.ndarray | float = 1) -> np.ndarray:
        """The image behind the coronagraph. `camera` multiplies the field after the stop."""
        lyot = self.coronagraph(hcipy.Wavefront(field, wavelength))
        lyot.electric_field *= camera
        return np.asarray(self.camera(lyot).intensity.shaped) / self._peak(wavelength)

    def unocculted(self, field: hcipy.Field, wavelength: float) -> np.ndarray:
        """The star far from the mask, through the same apodiser and stop."""
        lyot = hcipy.Wavefront(field * self.stop, wavelength)
        return np.asarray(self.psf_camera(lyot).intensity.shaped) / self._peak(wavelength)

    def _peak(self, wavelength: float) -> float:
        return float((self.pupil * self.stop * self.grid.weights).sum() / wavelength) ** 2

    def _throughput(self, wavelength: float) -> np.ndarray:
        """On the wide grid: the share of a source's light that the mask lets by."""
        offsets_mas = np.linspace(0, 2 * MASK_DIAMETER_MAS, 20)
        waves = (hcipy.Wavefront(self.tilted(self.pupil, mas, wavelength), wavelength) for mas in offsets_mas)
        powers = np.array([self.coronagraph(wave).total_power for wave in waves])
        return np.interp(np.hypot(self.wide.x, self.wide.y) / MAS, offsets_mas, powers / powers[-1])

    def halo(self, weather: _Weather, wavelength: float) -> np.ndarray:
        """The light that the turbulence scatters in a long exposure: its spectrum, blurred by the PSF."""
        x, y = self.wide.x, self.wide.y
        power = weather.spectrum(x / wavelength, y / wavelength) * (self.wide.delta[0] / wavelength) ** 2
        # Scintillation interferes with the lag, and makes one wing of the halo the brighter.
        lopsided = 1 + 0.15 * np.tanh(weather.along_wind(x, y) / (200 * MAS))
        scattered = (2 * np.pi / wavelength) ** 2 * power * lopsided * self.throughput(wavelength)
        perfect = self.unocculted(self.pupil, wavelength)
        return signal.fftconvolve(scattered.reshape(self.wide.shape), perfect, "valid")

    def strehl(self, weather: _Weather, wavelength: float) -> float:
        """Of the turbulence alone, by Maréchal's approximation."""
        frequencies = hcipy.make_uniform_grid([96, 96], [16, 16])
        variance = (weather.spectrum(frequencies.x, frequencies.y) * frequencies.weights).sum()
        return float(np.exp(-((2 * np.pi / wavelength) ** 2) * variance))


_instrument = cache(_Instrument)


def _pixels(size_px: int) -> hcipy.Grid:
    """The detector, with the axis on pixel n // 2."""
    step = PIXEL_SCALE_MAS * MAS
    return hcipy.CartesianGrid(hcipy.RegularCoords([step] * 2, [size_px] * 2, [-step * (size_px // 2)] * 2))


def _disc(diameter_mas: float) -> hcipy.Field:
    grid = hcipy.make_uniform_grid([32, 32], [1.05 * diameter_mas * MAS] * 2)
    return hcipy.evaluate_supersampled(hcipy.make_circular_aperture(diameter_mas * MAS), grid, 8)


def _wander(draws: np.ndarray, lifetime_s: float) -> np.ndarray:
    """Independent draws (frame, …), made to keep their variance and forget the past over a lifetime."""
    memory = np.exp(-EXPOSURE_S / lifetime_s)
    series = draws.copy()
    for frame in range(1, len(series)):
        series[frame] = memory * series[frame - 1] + np.sqrt(1 - memory**2) * draws[frame]
    return series


def _angles_deg(night: Night, rng: np.random.Generator) -> np.ndarray:
    """The sky turns fastest at transit, which is somewhere near the middle."""
    turn = np.arctan(np.linspace(-0.6, 0.6, night.frames) + rng.uniform(-0.2, 0.2))
    return night.rotation_deg * ((turn - turn[0]) / (np.ptp(turn) or 1) - 0.5)


def _weather(night: Night, angles_deg: np.ndarray, rng: np.random.Generator) -> list[_Weather]:
    def wander(spread: float, lifetime_s: float) -> np.ndarray:
        return spread * _wander(rng.standard_normal(night.frames), lifetime_s)

    seeing = night.seeing_arcsec * np.exp(wander(0.15, 400))
    speed = night.wind_speed_ms * np.exp(wander(0.12, 600))
    # The wind keeps to the sky, and a frame shows the sky turned clockwise by its angle.
    direction = rng.uniform(0, 2 * np.pi) + wander(0.12, 1200) - np.radians(angles_deg)
    transparency = np.exp(wander(0.03, 500))
    return [_Weather(*values) for values in zip(seeing, speed, direction, transparency, strict=True)]


def _paths(
    surface: _Surface,
    optics: _Instrument,
    frames: int,
    rng: np.random.Generator,
    lasting: np.random.Generator | None,
) -> np.ndarray:
    """(frame, pupil point): a surface's error. Its spectrum is flat below two cycles across the pupil."""
    spectrum = (1 + (np.hypot(*optics.frequencies) * DIAMETER / 2) ** 2) ** (surface.exponent / 2)
    spectrum *= optics.grid.delta[0] ** 2 / spectrum.mean()  # for a variance of 1
    screens = np.array([optics.screen(spectrum, rng) for _ in range(frames + 1)])
    if lasting:
        screens[0] = (1 - LASTING_SHARE) ** 0.5 * screens[0] + LASTING_SHARE**0.5 * optics.screen(
            spectrum, lasting
        )
    return 1e-9 * (
        surface.static_nm * screens[0] + surface.drift_nm * _wander(screens[1:], surface.lifetime_s)
    )


def _propagate(night: Night) -> dict[str, np.ndarray]:
    """The angles, and each band's cube and PSF. Fluxes are in electrons."""
    rng = np.random.default_rng(night.seed)
    lasting = None if night.optics is None else np.random.default_rng([1, night.optics])
    # The pupil's samples must hold the frequencies that light the frame's corners.
    width_cycles = night.size_px * PIXEL_SCALE_MAS * MAS * DIAMETER / (1e-6 * min(night.wavelengths_um))
    optics = _instrument(max(64, 16 * int(np.ceil(1.5 * width_cycles / 16))), night.size_px)
    angles_deg = _angles_deg(night, rng)
    weather = _weather(night, angles_deg, rng)
    paths = {surface: _paths(surface, optics, night.frames, rng, lasting) for surface in _SURFACES}
    pointing_mas = POINTING_MAS * _wander(rng.standard_normal((night.frames, 2)), 200) @ [1, 1j]
    # Three places on a circle have the mean and the covariance of Gaussian jitter.
    circle = np.sqrt(2) * JITTER_MAS * np.exp(2j * np.pi * np.arange(3) / 3)
    jitter_mas = np.outer(np.exp(0.2 * rng.standard_normal(night.frames)), circle)
    # An exposure averages only so many states of the air. What is left of their mean beats with the static
    # speckles, and what is left of their own speckles mottles the halo.
    unaveraged = np.sqrt(HALO_LIFETIME_S / EXPOSURE_S)
    spectra = [air.spectrum(*optics.frequencies) for air in weather]
    mean_air = [unaveraged * optics.screen(spectrum, rng) for spectrum in spectra]
    one_air = [optics.screen(spectrum, rng) for spectrum in spectra]

    cubes, psfs = [], []
    for wavelength in 1e-6 * np.array(night.wavelengths_um):
        wavenumber = 2 * np.pi / wavelength
        camera = np.exp(1j * wavenumber * _paths(_CAMERA, optics, 1, rng, lasting)[0])
        light, stars = [], []
        for frame, air in enumerate(weather):
            field = optics.field({surface: path[frame] for surface, path in paths.items()}, wavelength)
            field *= np.exp(1j * wavenumber * mean_air[frame])
            moved = [optics.tilted(field, pointing_mas[frame] + mas, wavelength) for mas in jitter_mas[frame]]
            speckles = np.mean([optics.occulted(one, wavelength, camera) for one in moved], axis=0)
            halo = optics.halo(air, wavelength)
            mottle = optics.occulted(optics.pupil * wavenumber * one_air[frame], wavelength) - halo
            flux = STAR_PEAK_ELECTRONS * air.transparency * optics.strehl(air, wavelength)
            light.append(flux * (speckles + halo + unaveraged * mottle))
            stars.append(flux * optics.unocculted(moved[frame % 3] * camera, wavelength))
        flat = 1 + FLAT_ERROR * (lasting or rng).standard_normal((night.size_px, night.size_px))
        electrons = rng.poisson(flat * (np.array(light) + SKY_ELECTRONS)) - SKY_ELECTRONS
        cubes.append(rng.normal(electrons, READ_NOISE_ELECTRONS).astype(np.float32))
        psfs.append(np.mean(stars, axis=0))
    return {"angles_deg": angles_deg, "cubes": np.array(cubes), "psfs": np.array(psfs, np.float32)}


def _cached(night: Night) -> dict[str, np.ndarray]:
    key = hashlib.blake2b(_SOURCE + f"{night} {hcipy.__version__}".encode(), digest_size=8).hexdigest()
    path = CACHE / f"{night.seed}-{key}.npz"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        # Another process must never read half a file.
        unfinished = path.with_suffix(f".{os.getpid()}.npz")
        np.savez(unfinished, **_propagate(night))
        unfinished.replace(path)
    with np.load(path) as arrays:
        return dict(arrays)


def observe(night: Night) -> Observation:
    """A night's frames, with no planet. They are made once, and then read from `CACHE`.

    Frames and PSF are in electrons, so `inject` adds a planet at its true contrast. It does not dim one that
    is partly behind the mask.
    """
    arrays = _cached(night)
    bands = tuple(
        Band(FILTERS.get(wavelength_um, f"{wavelength_um:g}um"), cube, *centre_psf(psf), wavelength_um)
        for wavelength_um, cube, psf in zip(
            night.wavelengths_um, arrays["cubes"], arrays["psfs"], strict=True
        )
    )
    star = f"outside-{night.seed}"
    identity = Identity(star, star, "2020-01-01", PIXEL_SCALE_MAS, "given")
    conditions = {"seeing_arcsec": night.seeing_arcsec, "wind_speed_ms": night.wind_speed_ms}
    history = ({"step": "hcipy", **asdict(night)},)
    return Observation(identity, bands, arrays["angles_deg"], conditions, history)


def outside_fields(night: Night, count: int) -> list[Observation]:
    """Planet-free observations of `count` successive seeds, from this night's on. They share no speckle."""
    return [observe(replace(night, seed=night.seed + index)) for index in range(count)]
