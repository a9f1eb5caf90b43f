# The entry points. Rules live in mk/ and in cuda/module.mk; `make help` lists the targets.

VERSION := $(file <VERSION)
export GPUPOOL_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/gpupool
export PATH := $(GPUPOOL_CACHE)/bin:$(PATH)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean help

all: ## Build every program into build/bin and every library into build/lib

include mk/arch.mk
include mk/modules.mk
include mk/compile.mk
include mk/bench-core.mk
-include cuda/module.mk
include cuda/runtime/module.mk
include cuda/memory.mk cuda/tools/smi/module.mk cuda/compute.mk cuda/remote/module.mk
include cuda/runtime/checks.mk
include cuda/check/module.mk
include mk/fuzz.mk
include mk/sanitize.mk
-include mk/workflow.mk
-include mk/docs.mk

clean: ## Remove everything that was built
	rm -rf $(BUILD)

help: ## List these targets
	@sed -nE 's/^([a-z0-9-]+):.*## (.*)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 14
