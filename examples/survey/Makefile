# A survey from the single commands; docs/surveys.md compares it with `rsm survey`.
#
#   make -j8 DATA=folder/of/h5/files HOSTS=hosts.csv CLUSTER='-k 6'
#
# Make sees changed files, not changed variables: after changing one, give another OUT.
SHELL := bash
.SHELLFLAGS := -o pipefail -c
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

DATA ?= observations
OUT ?= out
# A hosts table adds fluxes and the vetting.
HOSTS ?=
# More flags for `rsm select`, and for `rsm cluster`, such as --not-center for a star with a bright source.
SELECT ?=
CLUSTER ?=
# A parameter file, or paper:N, skips the tuning.
PARAMS ?=
RINGS ?=
# Anything but yes skips the contrast curves.
CONTRAST ?= yes
# The deep preset. For the paper's: PSFSUB= RSM= MODEL=lognormal
TUNED ?= apca,nmf,loci,fmklip
PSFSUB ?= -m $(TUNED),tcov,paco --remove-bright --joint-bands
RSM ?= --joint-bands
MODEL ?= tail
# Make runs the jobs side by side, so each gets one thread.
ONE := --threads 1
STARS := $(HOSTS:%=--hosts %)

.PHONY: all
all:

# Make first makes this file, which names the clusters and their members, and then starts again.
include $(OUT)/clusters.mk

MEMBERS := $(foreach n,$(CLUSTERS),$(MEMBERS_$n))
MAPS := $(MEMBERS:%=$(OUT)/%/map.fits)
SOURCES := $(MEMBERS:%=$(OUT)/%/sources.csv)
CURVES := $(if $(filter yes,$(CONTRAST)),$(MEMBERS:%=$(OUT)/%/contrast.csv))
tuned = $(if $(PARAMS),$(wildcard $(PARAMS)),$(OUT)/params/cluster-$(CLUSTER_OF_$1).toml)
psfsub = rsm psfsub $(PATH_OF_$1) $(PSFSUB) $(RINGS) --params $(or $(PARAMS),$(call tuned,$1)) $(ONE)

all: $(OUT)/candidates.csv $(SOURCES) $(if $(CURVES),$(OUT)/summary_contrast.csv) $(if $(HOSTS),$(OUT)/vetting.csv)

$(OUT)/selected.csv: $(or $(wildcard $(DATA)/*.h5),$(error $(DATA) holds no .h5 file; give DATA=folder))
	mkdir -p $(OUT)
	rsm select $^ $(SELECT) --clean $(OUT)/packed --rejected $(OUT)/rejected.csv -o $@

$(OUT)/clusters.mk: $(OUT)/selected.csv
	rsm cluster $< $(CLUSTER) --makefile $@ -o $(OUT)/clusters.csv

$(OUT)/params/cluster-%.toml: $$(PATH_OF_$$(CENTER_$$*)) $(OUT)/clusters.mk
	mkdir -p $(@D)
	rsm optimize $< -m $(TUNED) $(RINGS) --checkpoint $(OUT)/checkpoints $(ONE) -o $@

$(OUT)/%/map.fits: $$(PATH_OF_$$*) $$(call tuned,$$*)
	mkdir -p $(@D)
	$(call psfsub,$*) | rsm rsm - $(RSM) $(ONE) -o $@

$(OUT)/%/map_reversed.fits: $$(PATH_OF_$$*) $$(call tuned,$$*)
	mkdir -p $(@D)
	$(call psfsub,$*) --reverse-angles | rsm rsm - $(RSM) $(ONE) -o $@

$(OUT)/thresholds.csv: $(MAPS) $(MAPS:.fits=_reversed.fits) $(OUT)/clusters.mk
	rsm threshold $(filter %.fits,$^) --clusters $(OUT)/clusters.csv --model $(MODEL) -o $@

$(OUT)/candidates.csv: $(MAPS) $(OUT)/thresholds.csv
	rsm crossmatch $(MAPS) --threshold $(OUT)/thresholds.csv -o $@

$(OUT)/%/sources.csv: $$(PATH_OF_$$*) $(OUT)/thresholds.csv $(HOSTS)
	rsm crossmatch $(@D)/map.fits --threshold $(OUT)/thresholds.csv | rsm characterize $< --candidates - $(STARS) $(ONE) -o $@

$(OUT)/%/contrast.csv: $$(PATH_OF_$$*) $(OUT)/thresholds.csv $(HOSTS)
	rsm contrast $< --threshold $(OUT)/thresholds.csv --checkpoint $(OUT)/checkpoints $(STARS) $(ONE) -o $@

$(OUT)/summary_contrast.csv: $(CURVES)
	rsm summarize $^ -o $@

$(OUT)/vetting.csv: $(SOURCES) $(CURVES) $(HOSTS)
	rsm link $(SOURCES) --hosts $(HOSTS) $(CURVES:%=--contrast %) \
	  | rsm motion - --hosts $(HOSTS) --all-rows \
	  | rsm cmd-classify - --hosts $(HOSTS) -o $@
