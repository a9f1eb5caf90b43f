# What checks the limiter's memory routes: on any driver, and against NVIDIA's own libraries.

MEMORY_CHECK := $(BUILD)/samples/gpu-memory-check
all: $(MEMORY_CHECK)
$(process_tests): | $(MEMORY_CHECK)

$(MEMORY_CHECK): $(patsubst %,$(tenant)/samples/%.o,memory_check routes sample) \
		$(BUILD)/lib/limiter/libcuda.so.1
	$(call say,LINK) $(TENANT_CC) -pie -o $@ $^ $(TENANT_LDFLAGS) -ldl -Wl,--allow-shlib-undefined
