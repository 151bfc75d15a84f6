"""One observation from start to finish. `survey` calls the same stages."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from rsmcli.candidates.known import warn_if_unused
from rsmcli.cleaning.record import Cleaning
from rsmcli.detection.feasibility import check_feasible, check_length
from rsmcli.detection.images import Images
from rsmcli.detection.maps import ScoreMap
from rsmcli.detection.prepared import Prepared
from rsmcli.errors import InputError, recording, warn
from rsmcli.imaging.observation import Observation
from rsmcli.io import provenance
from rsmcli.io.inputs.hosts import Hosts, hosts_used, read_hosts
from rsmcli.io.inputs.positions import read_positions
from rsmcli.io.inputs.transmission import read_transmission
from rsmcli.io.lock import FOLDER_LOCK, LocksUnsupportedError, folder_lock
from rsmcli.io.ownership import Owner
from rsmcli.io.products.cutouts import Cutout, write_cutouts
from rsmcli.io.products.frames import frames_table
from rsmcli.io.products.images import write_images
from rsmcli.io.products.maps import write_maps
from rsmcli.io.products.results import (
    CLEANING,
    CUTOUTS,
    HOSTS,
    IMAGES,
    MAP,
    NOTES,
    NULL_MAPS,
    PAPER,
    REPORT,
    RUN_STAMP,
    SENSITIVITY,
    SURVEY_STATE,
    THRESHOLDS,
)
from rsmcli.io.products.sensitivity import sensitivity_table
from rsmcli.io.products.thresholds import write_thresholds
from rsmcli.io.streams import make_folder
from rsmcli.io.tables.table import Table, table_of, write_table
from rsmcli.options.common import FOLDER, SURVEY
from rsmcli.options.searching import Running, Searching
from rsmcli.recipe import Recipe
from rsmcli.report.page.paper import clear_paper
from rsmcli.report.page.writing import write_report
from rsmcli.sample.rows import Row
from rsmcli.sources.analysis import Analysis
from rsmcli.thresholds.fitting import ThresholdSet
from rsmcli.workflows import thresholds
from rsmcli.workflows.candidates import Search
from rsmcli.workflows.choices import Idle, idle_with_bands, idle_with_techniques, settings_of
from rsmcli.workflows.cleaning import ready
from rsmcli.workflows.contrast import CurveRequest, contrast_table, measure_contrast
from rsmcli.workflows.cutouts import make_cutouts
from rsmcli.workflows.fluxes import Star, read_star, warn_if_uncalibrated
from rsmcli.workflows.images import analyse, image_settings
from rsmcli.workflows.maps import prepare, searched
from rsmcli.workflows.masses import check_bands, read_model, with_masses
from rsmcli.workflows.progress import Progress, unseen
from rsmcli.workflows.sensitivity import sensitivities, sensitivity_record
from rsmcli.workflows.sources import Sources, measure_sources

CANDIDATES, SOURCES, CONTRAST = "candidates.csv", "sources.csv", "contrast.csv"
OUTPUTS = (
    MAP,
    *NULL_MAPS,
    IMAGES,
    CLEANING,
    THRESHOLDS,
    CANDIDATES,
    SOURCES,
    CUTOUTS,
    CONTRAST,
    HOSTS,
    NOTES,
    REPORT,
)


@dataclass(frozen=True, eq=False)
class Mapped:
    """An observation's images, its maps, and the maps of each null."""

    images: Images
    maps: list[ScoreMap]
    nulls: list[list[ScoreMap]]
    prepared: Prepared

    @classmethod
    def of(
        cls,
        observation: Observation,
        recipe: Recipe,
        alone: bool = True,
        threads: int = 1,
        checkpoints: Path | None = None,
    ) -> "Mapped":
        """`recipe` is fitted to the observation. One that is not `alone` pools its noise with others."""
        prepared = prepare(observation, recipe.settings, threads, checkpoints)
        maps, *nulls = prepared.maps(recipe.combos, [None, *recipe.nulls(observation, alone)])
        has_own = recipe.settings.remove_bright and recipe.settings.detectors
        analysis = (
            prepared.analysis if has_own else analyse(observation, image_settings(observation), threads)
        )
        return cls(Images(analysis), maps, nulls, prepared)

    @property
    def searched(self) -> str:
        """In words, the field that the maps cover and what they leave out."""
        return searched(
            self.images.observation, self.maps[0].origin.settings, [one.scores for one in self.maps]
        )

    def write(self, folder: Path) -> None:
        """Write each as a file."""
        write_images(folder / IMAGES, self.images)
        if cleaning := Cleaning.of(observation := self.prepared.analysis.views.observation):
            write_table(folder / CLEANING, frames_table(cleaning, observation.digest))
        for name, maps in zip((MAP, *NULL_MAPS), (self.maps, *self.nulls), strict=False):
            write_maps(folder / name, maps)


@dataclass(frozen=True, eq=False)
class Run:
    """What a run has made so far, in memory."""

    observation: Observation
    mapped: Mapped
    thresholds: ThresholdSet
    search: Search
    tables: Mapping[str, Table]  # by the name of their file
    cutouts: Sequence[Cutout] | None = None  # None until the sources are measured

    def with_table(self, name: str, table: Table) -> "Run":
        """The run, one stage on."""
        return replace(self, tables={**self.tables, name: table})


def _sources(
    observation: Observation,
    candidates: Table,
    recipe: Recipe,
    threads: int,
    progress: Progress,
    analysis: Analysis | None = None,
    star: Star | None = None,
) -> Sources:
    return measure_sources(
        observation,
        candidates,
        recipe.calibration,
        recipe.transmission,
        threads=threads,
        watch=progress,
        analysis=analysis,
        star=star,
    )


def _limits(
    observation: Observation,
    fitted: ThresholdSet,
    recipe: Recipe,
    checkpoints: Path | None,
    threads: int,
    progress: Progress,
    prepared: Prepared | None = None,
    star: Star | None = None,
) -> Table:
    request = CurveRequest(recipe.completeness, seed=recipe.seed, transmission=recipe.transmission)
    return contrast_table(
        measure_contrast(observation, fitted, request, checkpoints, threads, progress, prepared, star)
    )


def write_findings(
    folder: Path, observation: Observation, search: Search, recipe: Recipe, threads: int = 1
) -> None:
    """Write the candidates, and measure each as a source."""
    write_table(folder / CANDIDATES, candidates := search.table())
    sources = _sources(observation, candidates, recipe, threads, unseen)
    write_table(folder / SOURCES, sources.table)
    write_cutouts(folder / CUTOUTS, observation, make_cutouts(observation, candidates, sources))


def write_limits(
    folder: Path,
    observation: Observation,
    fitted: ThresholdSet,
    recipe: Recipe,
    checkpoints: Path | None = None,
    threads: int = 1,
) -> None:
    """Measure the contrast curves, and write them."""
    write_table(folder / CONTRAST, _limits(observation, fitted, recipe, checkpoints, threads, unseen))


def _outputs(owner: Owner, has_sensitivity: bool) -> list[Path]:
    """The files that a run may write or remove. It is refused if any is a survey's or the user's."""
    folder = owner.root
    parent = folder.resolve().parent
    is_member = (parent / SURVEY_STATE / "done" / "map" / f"{folder.resolve().name}.json").exists()
    if is_member or (folder / SURVEY_STATE).exists():
        raise InputError(f"{folder}: it holds the results of {SURVEY}; give {FOLDER} another folder")
    paths = [folder / name for name in OUTPUTS]
    if has_sensitivity or owner.lists(folder / SENSITIVITY):  # else a file of that name is the user's
        paths.append(folder / SENSITIVITY)
    owner.check(paths)
    return paths


@contextmanager
def saving(folder: Path, has_sensitivity: bool) -> Iterator[Callable[[Run], None]]:
    """A function that writes whatever of a run is not yet in the folder. The report follows the block.

    The folder is locked throughout, so a second run is refused.
    """
    if folder.is_file():
        raise InputError(f"{folder}: it is a file, and {FOLDER} takes a folder")
    owner = Owner("run", folder, folder / RUN_STAMP)
    make_folder(folder)
    if not (folder / FOLDER_LOCK).exists():  # a refusal is not to leave that file behind
        _outputs(owner, has_sensitivity)
    written: set[str] = set()

    def save(made: Run) -> None:
        if not written:
            stack.enter_context(owner.writing(paths))
            # An earlier run's files go only now that this one has a result; all go, so that none is stale.
            for path in paths:
                path.unlink(missing_ok=True)
            clear_paper(folder / PAPER)
            made.mapped.write(folder)
            write_thresholds(folder / THRESHOLDS, [made.thresholds])
        for name, table in made.tables.items():
            if name not in written:
                write_table(folder / name, table)
                written.add(name)
        if made.cutouts is not None and CUTOUTS not in written:
            write_cutouts(folder / CUTOUTS, made.observation, made.cutouts)
            written.add(CUTOUTS)

    with ExitStack() as stack:
        try:
            stack.enter_context(folder_lock(folder))
        except LocksUnsupportedError:
            warn(f"{folder}: this file system cannot lock files, so see that no other job writes here")
        paths = _outputs(owner, has_sensitivity)
        yield save
        write_report(folder, folder / REPORT, [path.name for path in paths], folder / PAPER)
        owner.list_files(paths)


def _searched(observation: Observation, recipe: Recipe, threads: int, progress: Progress) -> Run:
    """A run as far as its candidates."""
    (mapped,) = progress((Mapped.of(one, recipe, True, threads) for one in [observation]), "mapping", 1)
    sampled = thresholds.sample((one for maps in (mapped.maps, *mapped.nulls) for one in maps), recipe.masks)
    (cluster,) = thresholds.grouped(sampled, recipe.model, None)
    fitted = thresholds.fit(
        cluster, sampled, recipe.model, recipe.fap, observation, recipe.masks, recipe.seed, threads, progress
    ).thresholds
    search = Search.of(mapped.maps, fitted, recipe.partial)
    return Run(observation, mapped, fitted, search, {CANDIDATES: search.table()})


def recipe_of(chosen: Searching, hosts: Hosts) -> Recipe:
    """The preset, with whatever the other options change. A mask holds under every name of its star."""
    start = Recipe.named(chosen.preset)
    joint, bright = (
        getattr(start.settings, name) if (own := getattr(chosen, name)) is None else own
        for name in ("joint_bands", "remove_bright")
    )
    settings = settings_of(
        chosen.techniques or start.settings.techniques, chosen.parameters, chosen.inner, chosen.outer,
        whole_field=start.settings.whole_field, fm_outer=chosen.fm_outer, estimator=chosen.estimator,
        spectra=chosen.spectra, remove_bright=bright, joint_bands=joint, joint_channels=joint,
    )  # fmt: skip
    given = {
        "inner": chosen.inner,
        "parameters": chosen.parameters is not None,
        "techniques": chosen.techniques or chosen.combos,
    }
    masks = read_positions(chosen.mask) if chosen.mask else []
    return Recipe(
        settings,
        chosen.model or start.model,
        chosen.fap,
        chosen.combos,
        chosen.partial,
        chosen.contrast,
        read_transmission(chosen.transmission) if chosen.transmission else None,
        chosen.seed,
        tuple(replace(one, star=name) for one in masks for name in hosts.names(one.star)),
        CurveRequest(chosen.completeness).levels,
        chosen.calibration,
        frozenset(name for name in start.free if not given[name]),
    )


def idle_in_recipe(recipe: Recipe) -> Idle:
    """Those that `run` and `survey` share."""
    idle = thresholds.idle_with_model(recipe.model) | idle_with_techniques(recipe.settings)
    return idle if recipe.contrast else idle | {Searching.completeness: f"with {Searching.contrast}"}


def run(
    observation: Observation,
    folder: Path | None,
    chosen: Running,
    progress: Progress = unseen,
    in_place: bool = False,
) -> Run:
    """Map, threshold, search, characterise and find the limits. With a `folder`, each is written once made.

    With isochrones and hosts, sources and limits get masses, and the limits a map of sensitivity.
    `in_place` is as in `clean`.
    """

    def weighed(table: Table) -> Table:
        return with_masses(table, hosts, isochrones) if isochrones else table

    with recording() as notes, ExitStack() as stack:
        isochrones, hosts, threads = (
            read_model(chosen.search),
            read_hosts(chosen.search.hosts),
            chosen.threads,
        )
        recipe = recipe_of(chosen.search, hosts)
        idle = idle_in_recipe(recipe) | idle_with_bands(observation.bands, recipe.settings.joint_bands)
        if not recipe.contrast and recipe.model != "f1":
            idle[Searching.seed] = f"with {Searching.contrast}, as no planet is injected"
        chosen.warn_if_idle(idle)
        bands = [band.name for band in observation.bands]
        check_bands(isochrones, bands, observation.coronagraph, observation.identity.obs_id)
        for message in observation.warnings:
            warn(message)
        check_length(observation, recipe.settings)  # at once, as cleaning takes a while
        recipe = recipe.fitted(observation := ready(observation, in_place))
        check_feasible(observation, recipe.settings)
        star = read_star(observation, hosts, chosen.star_spectrum)
        save = stack.enter_context(saving(folder, bool(isochrones))) if folder else lambda made: None
        warn_if_unused(Searching.mask, recipe.masks, [observation.identity])
        warn_if_uncalibrated(observation, star)
        save(made := _searched(observation, recipe, threads, progress))
        prepared = made.mapped.prepared
        sources = _sources(
            observation, made.tables[CANDIDATES], recipe, threads, progress, prepared.analysis, star
        )
        made = replace(made, cutouts=make_cutouts(observation, made.tables[CANDIDATES], sources))
        if hosts.by_key:
            made = made.with_table(HOSTS, hosts_used(hosts, [observation.identity.star]))
        save(made := made.with_table(SOURCES, weighed(sources.table)))
        if recipe.contrast:
            limits = _limits(observation, made.thresholds, recipe, None, threads, progress, prepared, star)
            save(made := made.with_table(CONTRAST, weighed(limits)))
            if isochrones:
                maps = sensitivities([limits], hosts, isochrones)
                table = sensitivity_table(maps, sensitivity_record([limits], hosts, isochrones))
                made = made.with_table(SENSITIVITY, table)
        texts = dict.fromkeys((made.mapped.searched, *notes))
        rows = [{"obs_id": observation.identity.obs_id, "note": text} for text in texts]
        record = provenance.record("notes", recipe.settings.to_record(), observation.digest)
        save(made := made.with_table(NOTES, note_table(rows, record)))
    return made


def note_table(rows: Iterable[Row], record: provenance.Provenance) -> Table:
    """The notes table."""
    return table_of("notes", ("obs_id", "cluster", "note"), rows).stamped(record)


def write_notes(path: Path, rows: Iterable[Row], record: provenance.Provenance) -> None:
    """Write the notes table."""
    write_table(path, note_table(rows, record))
