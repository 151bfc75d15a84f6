#!/usr/bin/env bash
# A user's script, written from the manual of release 0.2.0. It must pass until the next release, so mend
# the package and not the script. It writes into the current folder.
set -euo pipefail

# cells COLUMN < TABLE prints a column that it finds by name. It skips quoted text, which may hold commas.
cells() {
    awk -F, -v name="$1" '
        NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) column = i; if (!column) exit 1; next }
        { gsub(/"[^"]*"/, ""); print $column }'
}
# first TABLE COLUMN prints the first row's cell.
first() { cells "$2" < "$1" | sed -n 1p; }
fail() { echo "broken promise: $*" >&2; exit 1; }
is() { [ "$(first "$1" "$2")" = "$3" ] || fail "$2 in $1 is '$(first "$1" "$2")', not '$3'"; }
between() {
    awk -v value="$(first "$1" "$2")" -v low="$3" -v high="$4" \
        'BEGIN { exit !(value ~ /^-?[0-9]/ && value + 0 >= low + 0 && value + 0 <= high + 0) }' ||
        fail "$2 in $1 is '$(first "$1" "$2")', not $3 to $4"
}
has_the_planet() { between "$1" sep_mas 160 200; between "$1" pa_deg 53 67; }

# A planet at 180 mas and 60°, in one step.
rsm simulate --seed 1 --size 71 --frames 16 --rotation 70 --bands H2,H3 --star "HD 1" --date 2020-01-01 |
    rsm inject - --planet 180,60,4e-4,2e-4 -o obs.h5
rsm run - -o out --spectrum methane --no-contrast --threads 1 < obs.h5
has_the_planet out/candidates.csv
has_the_planet out/sources.csv
between out/sources.csv contrast 3e-4 5e-4
grep -q "HD 1" out/report.html || fail "the report does not name the star"
rsm image obs.h5 --threads 1 | rsm info - --json | grep -q '"kind": *"images"' || fail "image gives no images"
rsm characterize obs.h5 --candidates out/candidates.csv --max-sources 1 --covariance cov.fits \
    --orbitize orbitize.csv --threads 1 > /dev/null
rsm info cov.fits --json | grep -q '"kind": *"covariance"' || fail "info does not know a covariance"
is orbitize.csv object 1

# The same planet, step by step.
printf '[apca]\ncomponents = 3\n' > params.toml
steps=(-m apca --params params.toml --inner 9 --outer 30 --remove-bright --threads 1)
rsm psfsub obs.h5 "${steps[@]}" | rsm rsm - --combo apca --estimator forward-backward > map.fits
rsm info map.fits --json | grep -q '"kind": *"map"' || fail "info does not know a map"
rsm psfsub obs.h5 "${steps[@]}" --reverse-angles |
    rsm rsm - --combo apca |
    rsm threshold map.fits - --model tail --fap 1e-3 |
    tee thresholds.csv |
    rsm crossmatch map.fits --threshold - |
    tee candidates.csv |
    rsm characterize obs.h5 --candidates - --max-sources 1 --north-error 0.08 --threads 1 > sources.csv
is thresholds.csv model tail
is candidates.csv star "HD 1"
is candidates.csv partial false
has_the_planet candidates.csv
between candidates.csv score_H2_apca "$(first candidates.csv threshold)" 1
has_the_planet sources.csv
is sources.csv band H2
between sources.csv contrast 3e-4 5e-4

# How faint a planet could be found.
rsm contrast obs.h5 --threshold thresholds.csv --separations 180 --completeness 0.5 --runs 24 --threads 1 |
    tee contrast.csv |
    rsm summarize - --separations 180 > summary.csv
between contrast.csv contrast 1e-7 4e-4
is summary.csv n_obs 1

# One epoch cannot tell a companion from a background star.
cat > hosts.csv <<END
star,ra_deg,dec_deg,parallax_mas,pmra_masyr,pmdec_masyr,mag_h2,mag_h3,age_myr,mass_msun
HD 1,80,-30,20,60,-80,6,6,10,1
END
rsm link sources.csv --hosts hosts.csv | tee link.csv | rsm motion - --hosts hosts.csv > motion.csv
is link.csv n_epochs 1
is motion.csv motion_verdict ambiguous
rsm cmd-classify link.csv --hosts hosts.csv -o cmd-classify.csv
between cmd-classify.csv color -1.1 -0.4

# The planet's mass, and how common such planets are. In this model, a contrast of 4e-4 is 10 Jupiters.
printf '%s\n' age_myr,mass_mjup,mag_h2,mag_h3 10,2,19,20 10,10,11,12 10,50,7,8 > model.csv
model=(--isochrones model.csv --hosts hosts.csv)
rsm mass link.csv "${model[@]}" -o masses.csv
between masses.csv mass_mjup 9 12
printf '%s\n' star,band,sep_mas,contrast 'HD 1,H2,100,1e-4' 'HD 1,H2,900,1e-5' |
    rsm sensitivity - "${model[@]}" --sma 5,20 --masses 5,50 |
    tee sensitivity.csv |
    rsm occurrence - --sma 5,20 --masses 5,50 > occurrence.csv
is occurrence.csv upper_limit true

# A survey of one night, which has nothing left to do when it is run again.
mkdir nights && cp obs.h5 nights
survey=(nights -o survey --hosts hosts.csv --preset fast --no-contrast -k 1 --cut min-frames=10 --jobs 1)
rsm survey "${survey[@]}"
has_the_planet survey/vetting.csv
[ -z "$(rsm survey "${survey[@]}" --dry-run)" ] || fail "a finished survey has tasks to do"

# The night's conditions, read from its file.
rsm select obs.h5 --min-frames 10 -o conditions.csv
is conditions.csv n_frames 16
between conditions.csv delta_pa_deg 69 71

# Two good nights, two poor ones, and one too poor to keep.
rsm select - --max-seeing 2 --rejected rejected.csv <<END | tee observations.csv | rsm cluster - -k 2 > clusters.csv
star,date,delta_pa_deg,seeing_arcsec,wind_speed_ms,strehl,tau0_s,n_frames,raw_contrast
HD 1,2020-01-01,45,0.8,5,0.80,0.004,60,1e-4
HD 2,2020-02-01,40,0.7,6,0.85,0.005,64,2e-4
HD 3,2020-03-01,30,1.5,12,0.60,0.002,80,6e-4
HD 4,2020-04-01,35,1.4,11,0.65,0.001,96,5e-4
HD 5,2020-05-01,35,2.6,11,0.55,0.001,96,9e-4
END
is rejected.csv star "HD 5"
[ "$(cells cluster < clusters.csv | uniq -c | awk '{ printf $1 }')" = 22 ] || fail "like nights are apart"

status=0
rsm info missing.h5 2> /dev/null || status=$?
[ "$status" = 2 ] || fail "bad input ends with $status, not 2"
