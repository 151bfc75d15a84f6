# One target through the single steps, as `rsm run` does it, with the residuals kept.
#
#   make -j2 OBS=obs.h5       # with no OBS, a simulated one with a planet
#
# Make sees changed files, not changed variables: after changing one, give another OUT.
SHELL := bash
.SHELLFLAGS := -o pipefail -c
.DELETE_ON_ERROR:
.SECONDARY:

OUT ?= out
OBS ?= $(OUT)/obs.h5
# The deep preset. For the paper's: PSFSUB= RSM= MODEL=lognormal
PSFSUB ?= -m apca,nmf,loci,fmklip,tcov,paco --remove-bright --joint-bands
RSM ?= --joint-bands
MODEL ?= tail

$(OUT)/report.html: $(OUT)/sources.csv $(OUT)/contrast.csv
	rsm report $(OUT) -o $@

$(OUT)/sources.csv: $(OBS) $(OUT)/candidates.csv
	rsm characterize $< --candidates $(OUT)/candidates.csv -o $@

$(OUT)/candidates.csv: $(OUT)/map.fits $(OUT)/thresholds.csv
	rsm crossmatch $< --threshold $(OUT)/thresholds.csv -o $@

$(OUT)/contrast.csv: $(OBS) $(OUT)/thresholds.csv
	rsm contrast $< --threshold $(OUT)/thresholds.csv --checkpoint $(OUT)/checkpoints -o $@

$(OUT)/thresholds.csv: $(OUT)/map.fits $(OUT)/map_reversed.fits
	rsm threshold $^ --model $(MODEL) -o $@

$(OUT)/map.fits $(OUT)/map_reversed.fits: %.fits: %.residuals.h5
	rsm rsm $< $(RSM) -o $@

$(OUT)/map.residuals.h5: $(OBS) | $(OUT)
	rsm psfsub $< $(PSFSUB) -o $@

$(OUT)/map_reversed.residuals.h5: $(OBS) | $(OUT)
	rsm psfsub $< $(PSFSUB) --reverse-angles -o $@

$(OUT)/obs.h5: | $(OUT)
	rsm simulate --planet 400,60,2e-5 -o $@

$(OUT):
	mkdir -p $@
