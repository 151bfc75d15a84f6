"""Our kernels against PyRSM's output, against injections, and against an SVD of every library."""

from rsmcli.detection.settings import Settings
from rsmcli.imaging.simulation import Scene, simulate
from scenes.oracles import forward_model_against_injection, zone_error
from scenes.pyrsm import PLAIN_MAPS, Reference
from validation._data import DATA, betapic
from validation._runner import verdict


def against_pyrsm():
    theirs = Reference(DATA, betapic())
    worst = max(map(theirs.worst_error_on_its_residuals, PLAIN_MAPS))
    yield verdict("maps from its residuals, worst difference in log10", worst, high=1e-3)
    for technique, least in (("apca", 0.99), ("loci", 0.99), ("nmf", 0.97)):
        yield verdict(f"{technique} residuals, correlation", theirs.residual_correlation(technique), least)
    for combo, least in (("apca-nmf-loci", 0.97), ("fmklip", 0.95), ("fmloci", 0.95)):
        correlation, difference = theirs.map_agreement(f"{combo}_FR_gaussian")
        yield verdict(f"{combo} map from raw frames, correlation", correlation, least)
        yield verdict("  and median difference in log10", difference, high=0.4)


def forward_models(observation):
    for technique in ("fmklip", "fmloci"):
        for ring in (10, 20, 30):
            correlation, amplitude = forward_model_against_injection(
                observation, technique, Settings.of([technique]), ring, [25, 115, 205, 295]
            )
            yield verdict(
                f"{observation.identity.star}, {technique}, ring {ring}: correlation", correlation, 0.95
            )
            yield verdict("  and amplitude", amplitude, 0.75, 1.25)


def long_sequences():
    for frames in (64, 200, 640):
        observation = simulate(Scene(33100, frames, 81, ("H2",)))
        for technique in ("apca", "loci", "fmklip"):
            some = range(0, frames, frames // 6)
            error = max(zone_error(observation, technique, inner, list(some)) for inner in (10, 25))
            yield verdict(f"{frames} frames, {technique}: error over the residuals' own rms", error, high=0.2)


def main():
    met = [*against_pyrsm(), *forward_models(betapic())] if betapic() else []
    return all([*met, *forward_models(simulate(Scene(33101, 64, 101, ("H2",)))), *long_sequences()])
