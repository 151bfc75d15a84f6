"""`rsm motion`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rsmcli.cli._console import say
from rsmcli.cli._options import Output, Plot
from rsmcli.cli._vetting import FieldMotion, HostMass, HostsFile, PositionError, tally
from rsmcli.errors import InputError


def command(
    table: Annotated[
        Path,
        Argument(metavar="TABLE", help="The table of `rsm link`, or orbitize!'s CSV; - for standard input."),
    ],
    hosts: HostsFile = None,
    star: Annotated[str, Option(metavar="NAME", help="The host, for a table that names none.")] = "",
    ra: Annotated[float | None, Option(metavar="DEG", help="The host's right ascension.")] = None,
    dec: Annotated[float | None, Option(metavar="DEG", help="Its declination.")] = None,
    parallax: Annotated[float | None, Option(metavar="MAS", help="Its parallax.")] = None,
    pmra: Annotated[float | None, Option(metavar="MAS/YR", help="Its proper motion in RA × cos Dec.")] = None,
    pmdec: Annotated[float | None, Option(metavar="MAS/YR", help="Its proper motion in Dec.")] = None,
    host_mass: HostMass = None,
    field_motion: FieldMotion = 5.0,
    position_error: PositionError = None,
    all_rows: Annotated[
        bool, Option("--all-rows", help="Add the verdict to each row of TABLE, instead of a row per object.")
    ] = False,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Tell companions from background stars by their motion.

    Each object is bound, background or ambiguous. Give --hosts, or the five numbers of one host.

    Example: rsm motion linked.csv --hosts hosts.csv --plot tracks.png -o motion.csv
    """
    from rsmcli.candidates.flags import doubts
    from rsmcli.candidates.host import Host
    from rsmcli.candidates.tracks import Assumptions
    from rsmcli.io import provenance
    from rsmcli.io.hosts import read_hosts
    from rsmcli.io.tables import write_table
    from rsmcli.workflows.proper_motion import (
        hosts_for,
        judge_objects,
        object_table,
        read_astrometry,
        warn_of_untested,
        with_motion,
    )

    flags = {"ra": ra, "dec": dec, "parallax": parallax, "pmra": pmra, "pmdec": pmdec}
    given = [value for value in flags.values() if value is not None]
    if len(given) != (0 if hosts else len(flags)):
        raise InputError("give either --hosts FILE, or all of --ra, --dec, --parallax, --pmra and --pmdec")
    assumptions = Assumptions(host_mass, field_motion, position_error)
    astrometry, stars = read_astrometry(table), read_hosts(hosts)
    named = "star" in astrometry.columns
    host = hosts_for(astrometry, Host(star, *given) if given else stars, star)  # type: ignore[arg-type]
    if isinstance(host, Host):
        host.check_units()
    tested = judge_objects(astrometry, host, assumptions)
    result = (with_motion if all_rows else object_table)(astrometry, tested)
    settings = asdict(assumptions) | (flags if given else {"star": star})
    record = provenance.record("motion", settings, provenance.digest(astrometry.digest, stars.digest))
    write_table(output, result, record)
    if unused := sorted(set(range(len(astrometry))) - {row for each in tested for row in each.rows}):
        say(
            f"{len(unused)} row(s), from {astrometry.places[unused[0]]}, hold no source's position: they are "
            "radial velocities, brightnesses, the host's own offsets, or not fitted."
        )
    warn_of_untested(tested)
    say(f"objects: {tally(each.motion.verdict for each in tested if not doubts(each.flags))}")
    if flagged := [
        f"{each.motion.verdict} but {' and '.join(doubts(each.flags))}"
        for each in tested
        if doubts(each.flags)
    ]:
        say(f"flagged objects: {tally(flagged)}")
    if plot:
        from rsmcli.report.tracks import plot_motion

        plot_motion(
            plot,
            [(each.name if named else f"{each.star} object {each.name}", each.motion) for each in tested],
        )
