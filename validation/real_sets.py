"""Do the defaults find the known sources of every public data set, and nothing else that is clean?"""

import warnings

import rsmcli
from rsmcli.imaging.injection import Source
from scenes.drawn import is_clean
from scenes.real import DATA, RESOLVED, SETS, packed
from validation._runner import verdict


def checked(name, preset):
    observation, (_, known, allowed) = packed(name), SETS[name]
    try:
        result = rsmcli.run(observation, preset, contrast=False)
    except rsmcli.InputError as error:
        print(f"     {name}, {preset}: refused: {error}")
        return False
    fwhm_mas = observation.identity.pixel_scale_mas * max(band.fwhm_px for band in observation.bands)

    def is_at(row, place):
        return Source(row["sep_mas"], row["pa_deg"], 0).distance_px(Source(*place, 0)) < fwhm_mas

    clean = [*filter(is_clean, result.candidates)]
    print(f"     {name}, {preset}: {result.notes[0]} {len(result.candidates) - len(clean)} flagged.")
    for row in result.candidates:
        if is_clean(row) or any(is_at(row, place) for place in known):
            print(
                f"       {row['sep_mas']:.0f} mas, {row['pa_deg']:.1f}°, S/N {row['snr']:.1f}", row["flags"]
            )
    extended = [row for row in result.candidates if "extended" in str(row["flags"])]
    missed = sum(
        not any(is_at(row, place) for row in (extended if place in RESOLVED else clean)) for place in known
    )
    others = sum(not any(is_at(row, place) for place in known + allowed) for row in clean)
    return verdict(f"{name}, {preset}: {missed} missed, {others} other clean ones", missed + others, high=0)


def main():
    warnings.simplefilter("ignore", rsmcli.DataWarning)
    if not DATA.is_dir():
        print("skipped: point RSM_DATA at the public test data")
        return True
    met = [checked(name, preset) for name in SETS for preset in ("fast", "deep")]
    return all(met)
