"""Telling companions from background stars and artefacts."""

from dataclasses import asdict

from astropy.table import Table

from rsmcli.api.arguments import Number
from rsmcli.api.calls import public, warn_if_idle
from rsmcli.api.tables import TableLike, Tables, astropy_table, optional_input, table_input, table_inputs
from rsmcli.candidates.colors import APPROXIMATE_REGION
from rsmcli.candidates.tracks import Assumptions
from rsmcli.errors import InputError, unknown
from rsmcli.io import provenance
from rsmcli.io.hosts import read_hosts
from rsmcli.io.orbitize import orbitize_tables
from rsmcli.io.photometry import read_photometry_table, read_region
from rsmcli.io.samples import read_sample, with_obs_ids
from rsmcli.io.sightings import read_contrast_table, read_sources
from rsmcli.io.visits import listed_visit
from rsmcli.sample.names import star_key
from rsmcli.workflows import linking, proper_motion
from rsmcli.workflows.color_magnitude import classification_record, classify_sources
from rsmcli.workflows.idle import IDLE_WITHOUT_HOSTS


@public
def link_sources(
    sources: Tables,
    hosts: TableLike | None = None,
    *,
    contrast: Tables | None = None,
    observations: TableLike | None = None,
    host_mass_msun: Number | None = None,
    field_motion_masyr: Number = 5.0,
    position_error_mas: Number | None = None,
) -> Table:
    """Tie each star's sources across epochs into objects: `rsm link`.

    Parameters
    ----------
    sources
        A table from `characterize` or a run, or a list of them, of any stars and dates.
    hosts
        A row for each star, with `star`, `ra_deg`, `dec_deg`, `parallax_mas`, `pmra_masyr` and
        `pmdec_masyr`.
    contrast
        The epochs' contrast tables. With them, a source seen once is a false positive if the other epochs
        should have seen it.
    observations
        Every observation that was searched, by `star` and `date`: those with no source too.
    host_mass_msun
        It sets the escape speed. Default: the host's `mass_msun`, else a generous 3.
    field_motion_masyr
        The spread of background stars' own motions, on each axis.
    position_error_mas
        The error, on each axis, of positions that have none.

    Returns
    -------
    astropy.table.Table
        The sources' rows, each with its `object`.

    Examples
    --------
    >>> later = {"star": "HD 1", "date": "2022-01-01", "sep_mas": 251, "pa_deg": 62}
    >>> linked = rsmcli.link_sources([result.sources, later], hosts, position_error_mas=3)
    >>> len(linked), len(set(linked["object"]))
    (2, 1)
    """
    warn_if_idle(link_sources, dict(locals()), IDLE_WITHOUT_HOSTS if hosts is None else {})
    assumptions = Assumptions(host_mass_msun, field_motion_masyr, position_error_mas)
    if not (tables := [*map(read_sources, table_inputs("sources", sources))]):
        raise InputError("`sources` holds no table")
    curves = [*map(read_contrast_table, table_inputs("contrast", contrast))]
    stars, listed = read_hosts(optional_input("hosts", hosts)), optional_input("observations", observations)
    searched = [*map(listed_visit, with_obs_ids(read_sample(listed).rows))] if listed else []
    linking.warn_of_empty_tables(tables, curves, searched)
    table, _ = linking.link_sources(tables, stars, curves, assumptions, searched)
    return astropy_table(table.stamped(linking.link_record(tables, stars, curves, assumptions, searched)))


@public
def to_orbitize(table: TableLike, *, star: str = "", position_error_mas: Number | None = None) -> Table:
    """Give one star's positions at all epochs in the layout of orbitize!: `rsm link --orbitize`.

    Parameters
    ----------
    table
        From `link_sources`, or from `characterize`. False positives are left out.
    star
        Which one, if the table has several.
    position_error_mas
        As in `link_sources`.

    Returns
    -------
    astropy.table.Table
        A row for each object and epoch. `object` counts from 1, and `label` is its name in `table`.

    Examples
    --------
    >>> rsmcli.to_orbitize(result.sources)["object"].tolist()
    [1]
    """
    sources = read_sources(table_input("table", table))
    stars = orbitize_tables(sources, Assumptions(position_error_mas=position_error_mas).position_error_mas)
    if not stars:
        raise InputError("`table` holds no position that orbitize! can use")
    chosen = [own for name, own in stars.items() if not star or star_key(name) == star_key(star)]
    if not chosen:
        raise unknown("star", star, stars)
    if len(chosen) > 1:
        raise InputError(f"`table` has several stars ({', '.join(stars)}); choose one with `star`")
    return astropy_table(chosen[0])


@public
def judge_motion(
    table: TableLike,
    hosts: TableLike,
    *,
    star: str = "",
    all_rows: bool = False,
    host_mass_msun: Number | None = None,
    field_motion_masyr: Number = 5.0,
    position_error_mas: Number | None = None,
) -> Table:
    """Tell companions from background stars by their motion: `rsm motion`.

    Parameters
    ----------
    table
        From `link_sources`, or positions in orbitize!'s layout.
    star
        Which of several hosts it is, for a table that names none.
    all_rows
        Add the verdict to each row of the table, instead of giving a row for each object.
    hosts, host_mass_msun, field_motion_masyr, position_error_mas
        As in `link_sources`.

    Returns
    -------
    astropy.table.Table
        Its `motion_verdict` is "bound", "background" or "ambiguous".

    Examples
    --------
    >>> seen = {"object": ["b", "b"], "date": ["2020-01-01", "2022-01-01"]}
    >>> seen |= {"sep_mas": [250, 251], "pa_deg": [60, 62]}
    >>> print(rsmcli.judge_motion(seen, hosts, position_error_mas=3)["motion_verdict"][0])
    bound
    """
    assumptions = Assumptions(host_mass_msun, field_motion_masyr, position_error_mas)
    astrometry = proper_motion.read_astrometry(table_input("table", table))
    stars = read_hosts(table_input("hosts", hosts))
    host = proper_motion.hosts_for(astrometry, stars, star)
    tested = proper_motion.judge_objects(astrometry, host, assumptions)
    proper_motion.warn_of_untested(tested)
    result = (proper_motion.with_motion if all_rows else proper_motion.object_table)(astrometry, tested)
    inputs = provenance.digest(astrometry.digest, stars.digest)
    return astropy_table(
        result.stamped(provenance.record("motion", asdict(assumptions) | {"star": star}, inputs))
    )


@public
def classify_colors(
    table: TableLike, hosts: TableLike | None = None, *, region: TableLike | None = None
) -> Table:
    """Classify sources by their H2 − H3 colour and absolute magnitude: `rsm cmd-classify`.

    Parameters
    ----------
    table
        Sources in H2 and H3; or apparent `mag_h2` and `mag_h3`, their `_err`, and `parallax_mas`.
    hosts
        For sources: a row for each star, with `star`, `parallax_mas`, `mag_h2` and `mag_h3`.
    region
        The corners of the background stars' region: `color` and `abs_mag_h2`. Default: an approximation,
        fainter than 15.5 with a colour from −0.5 to 0.4.

    Returns
    -------
    astropy.table.Table
        The table, with a `cmd_verdict`: "candidate", "background", "not-excluded" or "unphysical".

    Examples
    --------
    >>> grey = {"mag_h2": 21.0, "mag_h2_err": 0.05, "mag_h3": 20.9, "mag_h3_err": 0.05, "parallax_mas": 20}
    >>> print(rsmcli.classify_colors(grey)["cmd_verdict"][0])
    background
    """
    sources, stars = (
        read_photometry_table(table_input("table", table)),
        read_hosts(optional_input("hosts", hosts)),
    )
    outline = APPROXIMATE_REGION if region is None else read_region(table_input("region", region))
    result, _ = classify_sources(sources, stars, outline)
    return astropy_table(result.stamped(classification_record(sources, stars, outline)))
