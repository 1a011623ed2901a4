# Benchmarks of the planner. docs/planner.md has their figures.

BENCH ?= ../shared/bench
DATA ?= ../shared/data
PLAN_SIZES := 100,10000 1000,1000 1000,10000 500,10000 5000,1000 5000,10000

.PHONY: bench-cost bench-plan bench-knowledge

bench-cost: build/andreas
	@tests/bench/cost.py $< $(BENCH); missed=$$?; $(MAKE) --no-print-directory bench-hybrid && exit $$missed

bench-knowledge: build/andreas
	@tests/bench/knowledge.py $< $(DATA)

# AGAINST=checkout measures that build too, by turns, and prints the ratios.
bench-plan: build/release/plan_speed
ifdef AGAINST
	@python3 tests/bench/service plan --against=$(AGAINST) $(ARGS) $(PLAN_SIZES)
else
	@echo '| Jobs are | Nodes | Jobs | Started | Cold, CPU s | Warm, CPU s | Peak MiB |'
	@echo '|---|---|---|---|---|---|---|'
	@for kind in mixed limits gangs; do for size in $(PLAN_SIZES); do \
		$< $${size%,*} $${size#*,} $$kind || exit; done; done
endif

build/release/plan_speed: build/release/tests/bench/plan_speed.o build/release/libandreas.a
	@$(CC) $(FLAGS_release) $(LINK_release) $^ $(LIBRARIES) -o $@
