#!/usr/bin/env bash
# Write one tiny file of each kind into the folder given. Run it once with each release, into a folder named
# after it. A stored folder is never written again: the tests hold every later release to reading it.
set -euo pipefail
mkdir "$1" && cd "$1"
mkdir inputs
printf '%s\n' age_myr,mass_mjup,mag_h2,mag_h3 10,2,19,19 10,10,13,13 10,50,8,8 > inputs/model.csv
printf '%s\n' star,ra_deg,dec_deg,parallax_mas,pmra_masyr,pmdec_masyr,mag_h2,mag_h3,age_myr,mass_msun \
    'HD 1,80,-30,20,60,-80,6,6,10,1' > inputs/hosts.csv
hosts=(--hosts inputs/hosts.csv)
model=(--isochrones inputs/model.csv "${hosts[@]}")
scene=(--size 45 --frames 12 --rotation 70)

# The default preset on a bright planet in two bands, whole and step by step.
rsm simulate --seed 1 "${scene[@]}" --star "HD 1" --planet 170,60,1e-3,5e-4 -o observation.h5
printf '[%s]\ncomponents = 3\ncrop = 3\n' apca nmf fmklip > inputs/params.toml
rsm run observation.h5 --params inputs/params.toml --fm-outer 9 --spectrum methane --no-contrast -o run
rsm psfsub observation.h5 -m apca,fmklip,tcov,paco --params inputs/params.toml --fm-outer 9 --outer 16 \
    --remove-bright --joint-bands --spectrum methane -o residuals.h5
rsm threshold run/map*.fits --model tail --diagnostics diagnostics > /dev/null
for suffix in ecsv fits vot; do
    rsm crossmatch run/map.fits --threshold run/thresholds.csv -o "candidates.$suffix"
done
rsm simulate --seed 1 --size 61 --frames 12 --rotation 70 --star "HD 1" --planet 170,60,1e-3,5e-4 |
    rsm characterize - --candidates run/candidates.csv --covariance covariance.fits --orbitize orbitize.csv \
    > /dev/null
rsm link run/sources.csv "${hosts[@]}" -o link.csv
rsm motion link.csv "${hosts[@]}" -o motion.csv
rsm cmd-classify link.csv "${hosts[@]}" -o cmd-classify.csv
rsm optimize observation.h5 -m apca --outer 16 --checkpoint . -o parameters.toml
mv optimize-*.json checkpoint.json

# A survey with the fast preset: two epochs of a planet, a night that is too short, and a file that is cut.
mkdir nights
for year in 1 2; do
    rsm simulate --seed $year "${scene[@]}" --bands H2 --star "HD 1" --date 202$year-01-01 \
        --planet 170,$((58 + 2 * year)),3e-4 -o nights/$year.h5
done
rsm simulate --seed 3 --size 45 --frames 4 --bands H2 --star "HD 2" -o nights/short.h5
head -c 100 nights/1.h5 > nights/cut.h5
rsm survey nights --preset fast -k 1 --cut min-frames=10 "${model[@]}" --jobs 1 -o survey || [ $? = 1 ]
rsm select nights/[12].h5 --min-frames 10 --keep-missing -o observations.csv
rsm cluster observations.csv -k 1 --correlation correlations.csv > /dev/null
rsm sensitivity survey/contrast.csv "${model[@]}" --sma 5,20 --masses 5,50 -o sensitivity.csv
printf '%s\n' star,band,sep_mas,contrast 'HD 1,H2,170,1e-3' | rsm mass - "${model[@]}" -o masses.csv
rsm occurrence sensitivity.csv --sma 5,20 --masses 5,50 --detections masses.csv -o occurrence.csv
rsm stack survey/*/images.fits "${hosts[@]}" --fap 0.2 --nulls 5 --nights nights.csv -o orbits.csv
rsm reference nights/short.h5 nights/1.h5 --keep 3 -o references.h5
python - <<END
from dataclasses import replace
import numpy as np, rsmcli
short = rsmcli.read_observation("nights/short.h5")
(band,) = short.bands
blank = np.broadcast_to(np.arange(45) < 3, band.cube.shape)
band = replace(band, cube=band.cube * ~blank, blank=blank, transmission=np.full((45, 45), 0.5))
rsmcli.write_observation("masked.h5", replace(short, bands=(band,)))
END

# Nothing reads the pages, the figures or LaTeX. The further nulls and the survey's own grid are large.
rm -r nights run/map_null_[3-9].fits survey/sensitivity.csv
find . \( -name '*.html' -o -name '*.pdf' -o -name '*.tex' -o -name '*.png' \) -delete
