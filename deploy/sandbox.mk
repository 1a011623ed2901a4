# A real control plane on loopback, with simulated GPU nodes. SPEEDUP=60 makes an hour a minute.

SPEEDUP ?= 60

.PHONY: demo sandbox sandbox-ready

sandbox-ready:
	@deploy/setup sandbox
	@$(MAKE) --no-print-directory --silent all

demo: sandbox-ready
	@exec python3 -m deploy.sandbox.demo

sandbox: sandbox-ready
	@exec python3 -m deploy.sandbox --speedup $(SPEEDUP) $(if $(RENT),--rent) $(if $(TEAMS),--teams) \
		$(PLAN_PORT:%=--plan-port %)
