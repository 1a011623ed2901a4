# Benchmarks of `import`, on histories that they generate into build/bench. docs/history.md has their
# figures. ARGS goes to the benchmark.

.PHONY: bench-rows bench-month

bench-rows bench-month: bench-%: build/andreas
	@tests/bench/history.py $< $* $(ARGS)
