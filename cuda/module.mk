# The limiter, the simulated driver and the samples run inside other people's images. So they are
# built against glibc 2.17, and need no library but libc.

SYSROOT ?= $(toolchain)/sysroot
tenant := $(BUILD)/tenant

# With --sysroot alone, the compiler still finds the host's start files and libraries first.
TENANT_CC = $(CC) --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib64
TENANT_CFLAGS = $(LANGUAGE) $(WARNINGS) -fPIC -fvisibility=hidden $(PROTECT) $(TENANT_ARCH_FLAGS) \
	$(CFLAGS) -MD -MP
TENANT_LDFLAGS = -L$(SYSROOT)/usr/lib64 -L$(SYSROOT)/lib64 $(PROTECT_LINK)

# No start files, so no constructor; but pthread_atfork wants their __dso_handle, for which any
# address in the library will do. The loader takes an auxiliary library only if it is there.
TENANT_LIBDL := -Wl,--auxiliary,libdl.so.2
TENANT_SHARED = -shared -nostartfiles -Wl,-soname,$(@F),-Bsymbolic,-z,nodelete \
	-Wl,--defsym,__dso_handle=_DYNAMIC $(TENANT_LIBDL) -lpthread_nonshared

tables := $(patsubst %,$(BUILD)/gen/cuda/%.h,cuda_entries cuda_versions cuda_errors cuda_work nvml_entries \
	nvml_errors)
GENERATED_HEADERS += $(tables)
TIDY_FLAGS += -DENTRIES='"cuda/cuda_entries.h"'

$(tables): $(BUILD)/gen/cuda/%.h: cuda/tables $(wildcard $(CUDA_INCLUDE)/cuda.h $(CUDA_INCLUDE)/nvml.h)
	$(call say,TABLE) CC='$(SYSTEM_CC)' cuda/tables $(CUDA_INCLUDE) $* >$@

$(tenant)/%.o: cuda/%.c cuda/module.mk | $(tables)
	$(call say,CC) $(TENANT_CC) $(TENANT_CFLAGS) -c -o $@ $<
$(tenant)/limiter/forward_%.o: cuda/limiter/forward.S $(BUILD)/gen/cuda/%_entries.h
	$(call say,AS) $(TENANT_CC) -I$(BUILD)/gen -DENTRIES='"cuda/$*_entries.h"' -c -o $@ $<
$(tenant)/sim/unsupported_%.o: cuda/sim/unsupported.c $(BUILD)/gen/cuda/%_entries.h
	$(call say,CC) $(TENANT_CC) $(TENANT_CFLAGS) -DENTRIES='"cuda/$*_entries.h"' -c -o $@ $<

# The tests' limiter differs in one thing: it finds its slice below the working directory.
$(tenant)/relocated/%.o: cuda/limiter/%.c cuda/module.mk
	$(call say,CC) $(TENANT_CC) $(TENANT_CFLAGS) -DSLICE_ROOT='"slice"' -c -o $@ $<

limiter_common := driver report allowance ledger
limiter_cuda := $(limiter_common) libcuda cards accounts holdings contexts linear view
limiter_cuda += allocations arrays caches context_limits graph_demand graphs modules pools spans
limiter_cuda += vmm waits
limiter_cuda += batches captures gate keeper lease marks thread tickets work
limiter_cuda += blocks charges chunks heap loan mover moves pause pointers ram shares slab
limiter_cuda += parking suspension ties visits
limiter_nvml := $(limiter_common) libnvml
sim_cuda := node page card timeline driver object device context settings unsupported_cuda \
	engine stream event callback capture graph graph_edges graph_nodes graph_exec graph_memory \
	store space pointer memory pinned vmm ipc pool pool_calls array transfer copies \
	checkpoint fatbin module function launch $(addprefix ptx/,tokens parse decode arithmetic run)
sim_nvml := node page nvml nvml_activity nvml_health nvml_links unsupported_nvml

# Or a square root would need libm.
$(tenant)/sim/ptx/arithmetic.o: TENANT_CFLAGS += -fno-math-errno

libraries_in = $(1)/libcuda.so.1 $(1)/libnvidia-ml.so.1
limiter_libraries := $(call libraries_in,$(BUILD)/lib/limiter)
sim_libraries := $(call libraries_in,$(BUILD)/lib/sim)
relocated_libraries := $(call libraries_in,$(BUILD)/test/relocated)

$(BUILD)/lib/limiter/libcuda.so.1: $(limiter_cuda:%=$(tenant)/limiter/%.o)
$(BUILD)/lib/limiter/libnvidia-ml.so.1: $(limiter_nvml:%=$(tenant)/limiter/%.o)
$(BUILD)/test/relocated/libcuda.so.1: $(limiter_cuda:%=$(tenant)/relocated/%.o)
$(BUILD)/test/relocated/libnvidia-ml.so.1: $(limiter_nvml:%=$(tenant)/relocated/%.o)
$(filter %/libcuda.so.1,$(limiter_libraries) $(relocated_libraries)): \
	$(tenant)/limiter/forward_cuda.o $(tenant)/preloaded.o
$(filter %/libnvidia-ml.so.1,$(limiter_libraries) $(relocated_libraries)): \
	$(tenant)/limiter/forward_nvml.o
$(BUILD)/lib/sim/libcuda.so.1: $(sim_cuda:%=$(tenant)/sim/%.o) $(tenant)/lookup.o
$(BUILD)/lib/sim/libnvidia-ml.so.1: $(sim_nvml:%=$(tenant)/sim/%.o) $(tenant)/nvml_errors.o

$(sim_libraries): private TENANT_LDFLAGS += -lpthread
$(limiter_libraries) $(sim_libraries) $(relocated_libraries):
	$(call say,LINK) $(TENANT_CC) -o $@ $^ $(TENANT_LDFLAGS) $(TENANT_SHARED)

# Any libcuda.so.1 serves to link against. The programs use whichever they find when they start.
SAMPLES := $(BUILD)/samples/gpu-busy $(BUILD)/samples/gpu-probe
$(SAMPLES): $(BUILD)/samples/gpu-%: $(tenant)/samples/%.o $(tenant)/samples/sample.o \
		$(BUILD)/lib/limiter/libcuda.so.1
	$(call say,LINK) $(TENANT_CC) -pie -o $@ $^ $(TENANT_LDFLAGS) -Wl,--allow-shlib-undefined

# gpupool-sim runs on the node, and is built as the daemons are.
uses_cuda/sim/install := lib/codec lib/base
$(eval $(call module,cuda/sim/install))
$(foreach kind,obj asan,$(eval $(BUILD)/$(kind)/cuda/sim/install.a: $(BUILD)/$(kind)/cuda/sim/page.o))
$(BUILD)/bin/gpupool-sim: $(BUILD)/obj/cuda/sim/install/main.o \
		$(call archives_of,obj,cuda/sim/install)
	$(call say,LINK) $(SYSTEM_CC) $(HARDEN_LINK) $(LDFLAGS) -o $@ $^ $(LIBS)

all: $(limiter_libraries) $(sim_libraries) $(SAMPLES) $(BUILD)/bin/gpupool-sim

# These tests link the limiter's pure parts, and load the rest in processes of their own.
process_tests := $(call tests_named,*_test.c,cuda/limiter cuda/nvidia cuda/sim cuda/samples)
$(process_tests:$(BUILD)/test/%=$(BUILD)/asan/%.o): | $(tables)
$(process_tests): $(BUILD)/test/%: $(BUILD)/asan/%.o $(BUILD)/asan/cuda/node_testing.o \
		$(patsubst %,$(BUILD)/asan/cuda/limiter/%.o,batches holdings loan ram slab) \
		$(BUILD)/asan/lib/slice.a $(call archives_of,asan,cuda/sim/install) | \
		$(limiter_libraries) $(relocated_libraries) $(sim_libraries) $(SAMPLES)
	$(call say,LINK) $(SYSTEM_CC) $(SANITIZE) -o $@ $^ $(LIBS) $(CMOCKA)

# The agent's side of NVML is tested on the simulated driver.
$(BUILD)/test/agent/devices/library_test: | $(sim_libraries) $(BUILD)/bin/gpupool-sim

# These need NVIDIA's libraries, which only `make test` fetches.
NVIDIA_TESTS := $(call tests_named,*_test.c,cuda/nvidia)
UNIT_TESTS += $(filter-out $(NVIDIA_TESTS),$(process_tests))

.PHONY: unit-cuda
unit-cuda: $(filter-out $(NVIDIA_TESTS),$(process_tests))
	@scripts/run-tests $^

-include $(wildcard $(tenant)/*.d $(tenant)/*/*.d $(tenant)/*/*/*.d $(foreach dir,cuda cuda/* cuda/*/*,$(BUILD)/*/$(dir)/*.d))
