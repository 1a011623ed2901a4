# `make lint`. clang-tidy runs once per file, in parallel, and again only when its inputs change.

export PATH := $(PATH):$(CURDIR)/.tools/bin

# How many states the analyzer may explore in one function. This is clang's own default.
ANALYZER_NODES ?= 225000

C_FILES := $(shell find src include tests -name '*.[ch]')
TIDY_STAMPS := $(patsubst %.c,build/tidy/%.$(ANALYZER_NODES).ok,$(filter %.c,$(C_FILES)))
SHELL_SCRIPTS = $(shell grep -rlE '^\#!.*\b(ba)?sh$$' .ci deploy tests)
PYTHON_PATHS = charts deploy tests $(shell grep -rlE '^\#!.*python3$$' --exclude='*.py' deploy tests)
JS_MODULES := $(CURDIR)/.tools/js-linters/node_modules
JS_TOOL := PATH="$(CURDIR)/.tools/bin:$$PATH" NODE_PATH="$(JS_MODULES)" "$(JS_MODULES)"/.bin
PRETTIER := $(JS_TOOL)/prettier --log-level warn --print-width 100 'src/ui/plan/*.{js,css}' \
	tests/lint/js/eslint.config.cjs

.PHONY: lint lint-layers lint-format lint-tidy lint-shell lint-python lint-js lint-chart format

lint:
	@deploy/setup lint
	@$(MAKE) --no-print-directory lint-layers lint-format lint-shell lint-python lint-js \
		lint-chart lint-tidy

lint-layers:
	@tests/lint/layers.py

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(TIDY_STAMPS)

build/tidy/%.$(ANALYZER_NODES).ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@echo "TIDY $<"
	@$(CC) $(LANGUAGE) -Itests -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy --quiet $< -- $(LANGUAGE) -Itests -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)
	@touch $@

lint-shell:
	@shellcheck $(SHELL_SCRIPTS)

lint-python:
	@ruff check --quiet $(PYTHON_PATHS)
	@ruff format --check --quiet $(PYTHON_PATHS)
	@mypy --strict --no-error-summary --explicit-package-bases --ignore-missing-imports charts deploy

lint-js:
	@$(JS_TOOL)/eslint --max-warnings 0 --config tests/lint/js/eslint.config.cjs src/ui/plan
	@$(JS_TOOL)/tsc --project tests/lint/js
	@$(PRETTIER) --check

lint-chart:
	@helm lint --strict --quiet --kube-version 1.34.0 charts/andreas
	@deploy/manifests/render | diff -u deploy/manifests/andreas.yaml - || \
		{ echo "deploy/manifests has drifted from the chart; run make manifests"; exit 1; }

format:
	clang-format -i $(C_FILES)
	ruff format --quiet $(PYTHON_PATHS)
	@$(PRETTIER) --write
