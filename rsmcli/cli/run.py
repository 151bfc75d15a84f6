"""`rsm run`."""

from pathlib import Path

from rsmcli.cli._console import progress, say
from rsmcli.cli._options import ObservationFile, OutputFolder, Plot
from rsmcli.errors import InputError
from rsmcli.options.searching import Running

_LISTED = 10


def command(obs: ObservationFile, output: OutputFolder, chosen: Running, plot: Plot = None) -> None:
    """Take one observation from frames to candidates, their measurements, a contrast curve and a report.

    Example: rsm run obs.h5 -o out
    """
    from rsmcli.io.products.observations import read_observation
    from rsmcli.io.products.results import Results
    from rsmcli.report.findings import Findings, rank
    from rsmcli.report.gain import gain_headline
    from rsmcli.report.objects import objects_of
    from rsmcli.report.spelling import flux
    from rsmcli.workflows.run import OUTPUTS, run

    for path in (obs, *chosen.chosen().values()):
        if isinstance(path, Path) and path.resolve() in [output.resolve() / name for name in OUTPUTS]:
            raise InputError(f"{path}: the run also writes that file; copy it elsewhere first")
    made = run(read_observation(obs), output, chosen, progress, in_place=True)
    if plot:
        from rsmcli.report.figures.detections import plot_detections

        search = made.search
        plot_detections(plot, search.maps, search.curves, search.candidates, made.observation)
    # Not read back from the folder, which another job may have taken by now.
    results = Results(output, {Path(name).stem: table for name, table in made.tables.items()}, (), {}, (), ())
    findings = Findings(results)
    say(made.mapped.searched)
    if gain := gain_headline([results.table("contrast")]):
        say(gain)
    say(f"{findings.count}; the results are in {output}")
    for one in sorted((each.best for each in objects_of(findings.all, {}, False)), key=rank)[:_LISTED]:
        knots = [f"the strongest of {len(one.knots)} knots"] * bool(one.knots)
        row, remarks, band = one.row, ", ".join([*one.remarks, *knots]), one.best_band
        brightness = f", {flux(band)} in {band['band']}" if band and flux(band) else ""
        say(
            f"  {row['candidate']}: {row['sep_mas']:.0f} mas, PA {row['pa_deg']:.1f}°, S/N {row['snr']:.1f}"
            + brightness
            + f" ({remarks})" * bool(remarks)
        )
    if findings.error_bars:
        say(findings.error_bars)
