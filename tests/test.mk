# `make test` installs what is missing, then runs the unit and the end-to-end tests.

KUBERNETES_VERSIONS := 1.30 1.31 1.32 1.33 1.34

.PHONY: test test-lint test-e2e test-matrix test-faults test-soak test-upgrade test-upstream

test:
	@deploy/setup test
	@$(MAKE) --no-print-directory test-unit test-lint build/asan/andreas all test-dist
	@$(MAKE) --no-print-directory test-e2e

test-lint:
	@python3 -B -m unittest discover --quiet tests/lint

# TESTS="word..." picks tests by name. They run the build that has ASan and UBSan.
test-e2e: all build/asan/andreas
	@ANDREAS_BINARY=build/asan/andreas tests/e2e/run $(TESTS)

test-matrix: all build/asan/andreas
	@for version in $(KUBERNETES_VERSIONS); do \
		echo "Kubernetes $$version"; export KUBERNETES=$$version; \
		deploy/setup test && $(MAKE) --no-print-directory test-e2e || failed="$$failed $$version"; \
	done; \
	test -z "$$failed" || { echo "failed on:$$failed"; exit 1; }

# Both run the release build with the chart's default Leases, and print what they measure.
test-faults test-soak: test-%: all
	@deploy/setup sandbox
	@tests/e2e/run --long long_$*

# Against other projects' real CRDs and controllers. UPSTREAM names the folder of their checkouts.
test-upstream: all build/asan/andreas
	@test -d "$(UPSTREAM)" || { echo "set UPSTREAM as tests/e2e/README.md describes"; exit 1; }
	@deploy/setup test
	@UPSTREAM=$(UPSTREAM) ANDREAS_BINARY=build/asan/andreas \
		tests/e2e/run --long $(or $(TESTS),long_upstream)

# Upgrades from the last release. RELEASED names a checkout of it that is built already.
RELEASED_COMMIT := 185056a
RELEASED ?= build/released/$(RELEASED_COMMIT)

test-upgrade: all build/asan/andreas $(RELEASED)/build/andreas
	@deploy/setup test
	@RELEASED=$(RELEASED) ANDREAS_BINARY=build/asan/andreas tests/e2e/run --long long_upgrade

build/released/%/build/andreas:
	@git cat-file -e '$*^{commit}' 2>/dev/null || { \
		echo "commit $* is not in this checkout's history;" \
			"run git fetch --unshallow, or set RELEASED to a built checkout of it"; exit 1; }
	@mkdir -p build/released/$*
	@git archive $* | tar -x -C build/released/$*
	@build/released/$*/deploy/setup build
	@$(MAKE) --no-print-directory --silent -C build/released/$* all
