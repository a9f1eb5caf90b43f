# What a developer types. Each of these targets first installs what it needs.
#
# A module adds its test programs to UNIT_TESTS or LIVE_TESTS, the headers that it generates to
# GENERATED_HEADERS, and compiler flags that clang-tidy needs to TIDY_FLAGS.

PREFIX ?= /usr/local
TAG ?= $(VERSION)
IMAGES := gpupool gpupool-sim gpupool-sample
plugin := $(BUILD)/bin/kubectl-gpupool $(BUILD)/bin/kubectl_complete-gpupool
GENERATED_HEADERS += $(patsubst %.proto,$(BUILD)/gen/%.pb-c.h,$(wildcard $(MODULES:%=%/*.proto)))

self_sufficient := setup demo test unit unit-arm64 e2e soak lint image push dist dist-check help clean
.PHONY: $(self_sufficient) docs install image-archives kubectl-plugin cli-tarball pause-archive
.PHONY: generated-headers tidy-flags unit-tests unit-test-names

ifneq ($(and $(system),$(filter-out help clean,$(filter $(self_sufficient),$(MAKECMDGOALS)))),)
$(error ARCH is for plain builds. See ARCHES and `make unit-arm64` in docs/development.md)
endif

ifneq ($(filter-out $(self_sufficient),$(or $(MAKECMDGOALS),all)),)
ifneq ($(shell test -e $(CUDA_INCLUDE)/cuda.h -a -e $(CUDA_INCLUDE)/nccl.h -a -e $(runtime_headers_12) && $(PKG_CONFIG) --exists $(PACKAGES) && echo ok),ok)
$(error Libraries or headers are missing. Run `scripts/setup $(if $(system),$(ARCH),build)`, or `make setup` for everything)
endif
endif

setup: ## Install all that the other targets need
	@scripts/setup lint test

demo: ## Show pods sharing a simulated GPU on a local cluster
	@e2e/demo

# The suites create and delete things, and a KUBECONFIG exported by a login script may well name
# production. So only `make e2e` heeds the environment, and not when that names the default file.
given_cluster = $(if $(findstring command,$(origin KUBECONFIG)),$(KUBECONFIG))
exported_cluster = $(if $(findstring $(HOME)/.kube/config,$(KUBECONFIG)),,$(KUBECONFIG))
run_suites = UNIT_TESTS='$(UNIT_TESTS)' NVIDIA_TESTS='$(NVIDIA_TESTS)' \
	LIVE_TESTS='$(LIVE_TESTS)' KUBECONFIG='$(1)' scripts/test

test: ## Run every test, on a local cluster
	@$(call run_suites,$(given_cluster)) unit nvidia scripts e2e

unit: ## Run the unit tests, which need no cluster
	@$(call run_suites,) unit

unit-arm64: ## Run the unit tests for arm64, under qemu-user
	@$(call run_suites,) arm64

e2e: ## Run the cluster tests: on a local cluster, or on the one that KUBECONFIG names
	@$(call run_suites,$(or $(given_cluster),$(exported_cluster))) e2e

soak: ## Run the slow fault scenarios, on a local cluster
	@$(call run_suites,) soak

lint: ## Check format, layers, C, shell and the chart
	@scripts/setup lint
	@scripts/lint

docs: ## Bring the generated parts of the docs up to date

image: ## Build the container images into build/images
	@images/build

push: ## Upload the images: make push REGISTRY=HOST/PATH [TAG=...]
	@images/push '$(REGISTRY)' '$(TAG)' $(PUSH_FLAGS)

dist: ## Build the files of a release into build/dist: make dist [DIST_URL=https://HOST/PATH]
	@scripts/release/dist

dist-check: ## Build a release from a clone, install it on the local cluster, and run the examples
	@$(call run_suites,) dist

install: all ## Copy the programs and libraries below PREFIX
	install -D -t '$(DESTDIR)$(PREFIX)/bin' $(BUILD)/bin/*
	install -D -t '$(DESTDIR)$(PREFIX)/lib/gpupool/limiter' $(BUILD)/lib/limiter/*.so.1 $(SMI)
	install -D -t '$(DESTDIR)$(PREFIX)/lib/gpupool/remote' $(REMOTE_LIBRARIES)
	install -D -t '$(DESTDIR)$(PREFIX)/lib/gpupool/sim' $(BUILD)/lib/sim/*.so.1

# The rest is for the scripts.

generated-headers: $(GENERATED_HEADERS)

tidy-flags:
	@printf '%s\n' $(LANGUAGE) $(TIDY_FLAGS)

unit-tests: $(UNIT_TESTS)
$(UNIT_TESTS): | $(test_filter)
unit-test-names:
	@printf '%s\n' $(UNIT_TESTS)

image-archives: $(IMAGES:%=$(BUILD)/images/%.tar)
kubectl-plugin: $(plugin)
cli-tarball: $(BUILD)/kubectl-gpupool.tar.gz
pause-archive: $(BUILD)/images/pause.tar

driver_in = $(addprefix $(BUILD)/lib/$(1)/,libcuda.so.1 libnvidia-ml.so.1)
$(BUILD)/rootfs/gpupool.done: $(PROGRAMS:%=$(BUILD)/bin/gpupool-%) $(call driver_in,limiter) \
	$(BUILD)/bin/gpupool-server $(REMOTE_LIBRARIES)
$(BUILD)/rootfs/gpupool-sim.done: $(BUILD)/bin/gpupool-sim $(call driver_in,sim)
$(BUILD)/rootfs/gpupool-sample.done: $(SAMPLES) $(MEMORY_CHECK) $(if $(system),,$(NVCC_SAMPLES))
$(BUILD)/rootfs/pause.done: $(BUILD)/e2e/pause

$(BUILD)/rootfs/%.done: images/rootfs scripts/bundle.sh
	$(call say,ROOTFS) images/rootfs $* $(ARCH) $(BUILD) $(basename $@) && touch $@

command_gpupool := gpupool-controller
command_gpupool-sample := gpu-busy
$(BUILD)/images/%.tar: $(BUILD)/rootfs/%.done images/pack VERSION
	$(call say,IMAGE) images/pack $(basename $<) $(basename $@) $(ARCH) $(or $(command_$*),$*)

all: $(plugin)
$(BUILD)/bin/kubectl_complete-gpupool: cli/kubectl_complete-gpupool
	$(call say,COPY) install $< $@

$(BUILD)/kubectl-gpupool.tar.gz: $(plugin) scripts/bundle.sh $(addprefix scripts/release/,cli launcher)
	$(call say,PACK) scripts/release/cli $(ARCH) $(BUILD) $@

$(BUILD)/e2e/pause: e2e/local/pause.c
	$(call say,CC) $(SYSTEM_CC) $(LANGUAGE) $(WARNINGS) -O2 -static -o $@ $<
