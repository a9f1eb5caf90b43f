# Whole builds under a sanitizer, each in a directory of its own. See SANITIZER in mk/arch.mk.

ifeq ($(SANITIZER),thread)
# TSan's library needs a newer glibc than tenants' code is otherwise built against.
TENANT_CC = $(CC) $(SANITIZERS)
TENANT_LDFLAGS = $(PROTECT_LINK)
TENANT_SHARED = -shared -Wl,-soname,$(@F),-Bsymbolic,-z,nodelete
endif

ifeq ($(SANITIZER),address)
$(PROGRAMS:%=$(BUILD)/bin/gpupool-%): $(BUILD)/asan/scripts/sanitize/options.o
endif

# The tests in which our own threads meet: the agent's, the limiter's, the simulator's and the wire's.
threaded_tests := $(patsubst %,$(BUILD)/test/%_test,agent/agent agent/lending $(addprefix agent/devices/,driver library) \
	cuda/limiter/linear cuda/sim/work $(addprefix cuda/elastic/,memory pressure suspension) \
	$(addprefix cuda/sharing/,gate shares) $(addprefix cuda/remote/,order programs))

.PHONY: unit-tsan e2e-asan threaded-tests
threaded-tests: $(threaded_tests)
	@scripts/sanitize/threads $^

unit-tsan: ## Run the unit tests of threaded code under TSan
	@$(MAKE) SANITIZER=thread BUILD=$(BUILD)/thread threaded-tests

e2e-asan: ## Run the cluster tests with daemons under ASan and UBSan: make e2e-asan [SUITES=e2e/pods.bats]
	@scripts/sanitize/daemons $(SUITES)
