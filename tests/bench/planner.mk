# Benchmarks of the planner. docs/planner.md has their figures.

BENCH ?= ../shared/bench

.PHONY: bench-cost

bench-cost: build/andreas
	@tests/bench/cost.py $< $(BENCH)
