# The run-time and energy models against published measurements. docs/profiles.md lists the files
# that DATA must hold.

DATA ?= ../shared/data

.PHONY: bench-models

bench-models: build/andreas
	@python3 -B tests/bench/models $(DATA)
