# gpupool-run, the programs that load a GPU, and what is made of them: the benchmarks and gpu-check.

uses_cuda/tools/run := agent/share lib/slice lib/base
$(BUILD)/bin/gpupool-run: $(patsubst %.c,$(BUILD)/obj/%.o,cuda/tools/run/main.c \
		$(call sources_of,cuda/tools/run)) $(uses_cuda/tools/run:%=$(BUILD)/obj/%.a)
	$(call say,LINK) $(CC) $(HARDEN_LINK) $(LDFLAGS) -o $@ $^ -pthread -ldl -lm

link_cuda_program = $(call say,LINK) $(TENANT_CC) -pie -o $@ $^ $(TENANT_LDFLAGS) -ldl \
	-Wl,--allow-shlib-undefined
load_samples := $(patsubst %,$(BUILD)/samples/gpu-%,load ranks)
$(load_samples): $(BUILD)/samples/gpu-%: $(tenant)/samples/%.o $(tenant)/samples/sample.o \
		$(tenant)/samples/kernels.o $(BUILD)/lib/limiter/libcuda.so.1
	$(link_cuda_program)
$(BUILD)/samples/gpu-busy: $(tenant)/samples/kernels.o
SAMPLES += $(load_samples)

all: $(BUILD)/bin/gpupool-run $(load_samples)

$(tenant)/bench/%.o: bench/%.c cuda/compute.mk
	$(call say,CC) $(TENANT_CC) $(TENANT_CFLAGS) -c -o $@ $<
$(BUILD)/bench/null/libcuda.so.1: $(tenant)/bench/null_driver.o
	$(call say,LINK) $(TENANT_CC) -o $@ $^ $(TENANT_LDFLAGS) $(TENANT_SHARED)
$(BUILD)/bench/launch $(BUILD)/bench/alloc: $(BUILD)/bench/%: $(tenant)/bench/%.o \
		$(tenant)/samples/sample.o $(BUILD)/lib/limiter/libcuda.so.1
	$(link_cuda_program) -Wl,-z,lazy
$(BUILD)/bench/shares: $(tenant)/bench/shares.o $(tenant)/sim/page.o
	$(link_cuda_program)

.PHONY: bench
bench_programs := $(addprefix $(BUILD)/bench/,null/libcuda.so.1 launch alloc shares)
bench: $(bench_programs) $(addprefix $(BUILD)/bin/gpupool-,run sim) $(load_samples) \
		$(limiter_libraries) $(sim_libraries)
bench: ## Measure the limiter on the simulator, into build/bench.json
	@bench/run $(BUILD) $(PARTS)
