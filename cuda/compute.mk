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
