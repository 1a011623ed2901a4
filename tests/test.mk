# `make test` installs what is missing, then runs the unit and the end-to-end tests.

.PHONY: test

test:
	@deploy/setup test
	@$(MAKE) --no-print-directory all test-unit
