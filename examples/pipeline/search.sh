#!/usr/bin/env bash
# One observation through the single steps, by the paper's method.
#
#   ./search.sh obs.h5 [psfsub's flags] > sources.csv
#
# To try it:  rsm simulate --planet 400,60,1e-4 -o obs.h5
set -euo pipefail

obs=${1:?give an observation file}
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

rsm psfsub "$obs" "$@" | rsm rsm - > "$work/map.fits"

# Reversed angles smear out real sources, so that map is a second sample of the noise.
rsm psfsub "$obs" "$@" --reverse-angles |
  rsm rsm - |
  rsm threshold "$work/map.fits" - --model lognormal |
  rsm crossmatch "$work/map.fits" --threshold - |
  rsm characterize "$obs" --candidates -
