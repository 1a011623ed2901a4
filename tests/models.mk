# The run-time and energy models against measurements. See docs/profiles.md.

DATA ?= ../shared/data
# For the two targets that need PyTorch.
TORCH_PYTHON ?= python3

.PHONY: bench-models bench-gpu test-trainer

bench-models: build/andreas
	@python3 -B tests/bench/models $(DATA)
	@tests/bench/knowledge.py --topology $< $(DATA)

bench-gpu: build/andreas
	@$(TORCH_PYTHON) -B deploy/trainer/measure.py --andreas build/andreas

test-trainer: build/andreas
	@$(TORCH_PYTHON) -B -m unittest discover --verbose tests/trainer
