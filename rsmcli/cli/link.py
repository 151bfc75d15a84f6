"""`rsm link`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from rsmcli.cli._console import say
from rsmcli.cli._idle import warn_if_idle
from rsmcli.cli._options import Output, Plot, Writes
from rsmcli.cli._vetting import FieldMotion, HostMass, HostsFile, PositionError
from rsmcli.errors import InputError
from rsmcli.io.streams import STANDARD


def command(
    context: Context,
    sources: Annotated[
        list[Path],
        Argument(metavar="SOURCES...", help="Tables of `rsm characterize`, of any stars and dates."),
    ],
    hosts: HostsFile = None,
    contrast: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A table of `rsm contrast`; repeatable. Needed to call a source false."),
    ] = None,
    observations: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Every observation searched, such as clusters.csv: those with no source too."
        ),
    ] = None,
    host_mass: HostMass = None,
    field_motion: FieldMotion = 5.0,
    position_error: PositionError = None,
    orbitize: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Write all epochs in orbitize!'s layout; FILE_STAR.csv, … for several stars."
        ),
        Writes.TEXT,
    ] = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Tie each star's sources across epochs into objects.

    A source seen once is a false positive if the other epochs should have seen it.

    Example: rsm link a/sources.csv b/sources.csv --hosts hosts.csv --contrast a/contrast.csv --contrast
    b/contrast.csv -o linked.csv
    """
    from rsmcli.candidates.flags import doubts
    from rsmcli.candidates.tracks import Assumptions
    from rsmcli.io.hosts import read_hosts
    from rsmcli.io.orbitize import orbitize_tables, write_orbitize
    from rsmcli.io.samples import read_sample, with_obs_ids
    from rsmcli.io.sightings import read_contrast_table, read_sources
    from rsmcli.io.tables import write_table
    from rsmcli.io.visits import listed_visit
    from rsmcli.workflows.idle import IDLE_WITHOUT_HOSTS
    from rsmcli.workflows.linking import link_record, link_sources, warn_of_empty_tables

    if orbitize == STANDARD:
        raise InputError("--orbitize takes a file's name, not -")
    assumptions = Assumptions(host_mass, field_motion, position_error)
    tables, curves = [*map(read_sources, sources)], [*map(read_contrast_table, contrast or ())]
    stars = read_hosts(hosts)
    searched = [*map(listed_visit, with_obs_ids(read_sample(observations).rows))] if observations else []
    if not hosts:
        warn_if_idle(context, IDLE_WITHOUT_HOSTS)
    warn_of_empty_tables(tables, curves, searched)
    table, objects = link_sources(tables, stars, curves, assumptions, searched)
    write_table(output, table, record := link_record(tables, stars, curves, assumptions, searched))
    if orbitize:
        taken = (*sources, *(contrast or ()), hosts, observations, output)
        write_orbitize(orbitize, orbitize_tables(table, position_error), record, taken)
    again, false = (
        sum(len(each.positions) > 1 for each in objects),
        sum(bool(o.false_positive) for o in objects),
    )
    flagged = sum(bool(doubts(each.flags)) for each in objects)
    say(
        f"objects: {len(objects)}; seen more than once: {again}; false positives: {false}; flagged: {flagged}"
    )
    if plot:
        from rsmcli.report.tracks import Trail, plot_links

        trails: dict[str, list[Trail]] = {}
        for each in objects:
            trails.setdefault(each.star, []).append((each.name, each.positions, bool(each.false_positive)))
        plot_links(plot, trails)
