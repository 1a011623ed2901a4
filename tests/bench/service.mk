# Benchmarks of the service. docs/performance.md has their figures.

SERVICE_BENCHMARKS := verbs binding scale arrival burst latency churn replay hybrid growth page

.PHONY: bench bench-kueue $(SERVICE_BENCHMARKS:%=bench-%)

# One at a time, since they measure the wall clock. A missed target does not stop the rest.
bench:
	@for name in $(SERVICE_BENCHMARKS) $(if $(UPSTREAM),kueue) rows month; do \
		$(MAKE) --no-print-directory bench-$$name || failed="$$failed $$name"; done; \
	test -z "$$failed" || { echo "failed:$$failed"; exit 1; }

# ARGS="--nodes 500" goes to the benchmark; ARGS=--help lists what it takes.
# AGAINST=checkout measures that build too, by turns, in bench-verbs, -scale, -arrival and -growth.
$(SERVICE_BENCHMARKS:%=bench-%): bench-%: all
	@deploy/setup $(if $(filter page,$*),test,sandbox)
	@python3 tests/bench/service $* $(if $(filter replay,$*),$(BENCH)) \
		$(if $(filter verbs scale arrival growth,$*),$(AGAINST:%=--against=%)) $(ARGS)

# UPSTREAM holds a built Kueue, as tests/e2e/README.md describes.
bench-kueue: all
	@deploy/setup sandbox
	@python3 tests/bench/service kueue $(UPSTREAM:%=--upstream=%) $(ARGS)

bench-verbs: build/bench/peer
bench-growth: build/release/plan_speed

build/bench/peer: tests/bench/service/peer.go
	@deploy/setup bench
	@CGO_ENABLED=0 go build -o $@ $<
