# `make fuzz` runs every libFuzzer target, and `make fuzz-NAME` one. It needs clang and its runtime.
# Each line of seeds/NAME.txt is a first input, with printf's escapes. The corpus and any failing
# input stay in build/fuzz/NAME.work/.

FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
FUZZ_NAMES := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_FOLDERS := base config history model objects planner predict prices sim telemetry
FUZZ_SOURCES := $(filter $(foreach folder,$(FUZZ_FOLDERS),src/$(folder)/%) \
	%/wire.c src/extender/scan.c,$(SOURCES))
FLAGS_fuzz := $(FLAGS_asan) -fsanitize=float-cast-overflow

.PHONY: fuzz

fuzz: $(FUZZ_NAMES:%=fuzz-%)

fuzz-%: build/fuzz/%_fuzzer
	@mkdir -p build/fuzz/$*.work/corpus
	@n=0; while read -r seed; do n=$$((n + 1)); \
		printf %b "$$seed" >build/fuzz/$*.work/corpus/seed-$$n; done <tests/fuzz/seeds/$*.txt
	@cd build/fuzz/$*.work; ../$*_fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
		$(FUZZ_FLAGS) corpus >log 2>&1 || { tail -n 40 log; exit 1; }; echo "$*: $$(tail -n 1 log)"

build/fuzz/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC fuzz $<"
	@$(FUZZ_CC) $(LANGUAGE) -Itests $(FLAGS_fuzz) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

build/fuzz/libandreas.a: $(FUZZ_SOURCES:%.c=build/fuzz/%.o)
	@rm -f $@ && $(AR) qcsT $@ $^

build/fuzz/%_fuzzer: build/fuzz/tests/fuzz/%.o build/fuzz/libandreas.a
	@$(FUZZ_CC) $(FLAGS_fuzz) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@
