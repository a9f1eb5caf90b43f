# Each fuzz/NAME_fuzz.c is linked twice: by gcc into a unit test that replays fuzz/corpus/NAME, and by
# clang into a fuzzer. A target has the modules in fuzz_modules, and the files in its fuzz_NAME.

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 60
fuzz_names := $(patsubst fuzz/%_fuzz.c,%,$(wildcard fuzz/*_fuzz.c))
FUZZ_TARGETS ?= $(fuzz_names)

fuzz_modules := lib/dialect lib/api lib/slice lib/codec lib/base
fuzz_admission := $(addprefix controller/webhook/,admission review rewrite)
fuzz_cdi := $(addprefix agent/devices/,vendor_spec edits discovery driver host)
fuzz_convert := cli/manifest cli/manifest_series cli/leftover
fuzz_grpc := lib/net/grpc_connection lib/net/timer
fuzz_kubeconfig := lib/kube/kubeconfig lib/kube/credentials
fuzz_metrics := cli/core/readings
fuzz_plugin := lib/kube/credential_plugin lib/kube/credentials lib/kube/kubeconfig
fuzz_series := cli/manifest_series
fuzz_state := $(addprefix agent/,record health health_file meter meter_json devices/survey)
fuzz_trace := cli/csv cli/trace
fuzz_watch := lib/kube/splitter
fuzz_wire_client := cuda/limiter/spans $(addprefix cuda/remote/,client/link client/errands wire/shape)
fuzz_wire_hello := $(addprefix cuda/remote/,server/session wire/channel wire/keys)
fuzz_wire_reply := fuzz/handle_log cuda/limiter/spans \
	$(addprefix cuda/remote/,client/arguments client/call client/kernels cuda_client wire/handles)
fuzz_wire_server := fuzz/handle_log cuda/limiter/spans \
	$(addprefix cuda/remote/,wire/handles wire/image wire/shape served) \
	$(call generated_for,cuda/remote/%_server) $(basename $(call sources_of,$(forwarded)/server)) \
	$(addprefix cuda/remote/server/,contexts errands graphs inbox kernels modules nvml request staging transfers)

# These get whole values changed, since few changes of bytes leave JSON valid.
fuzz_takes_json := admission cdi dialect objects plugin state

# The server's stand-in for NVIDIA's libraries is one function, called through pointers of all types.
FUZZ_FLAGS := $(SANITIZE) -fno-sanitize=function
$(eval $(call flavour,libfuzzer,$$(FUZZ_FLAGS) -fsanitize=fuzzer-no-link))
$(BUILD)/libfuzzer/%: private SYSTEM_CC = $(FUZZ_CC)
$(BUILD)/libfuzzer/%: private WARNINGS :=
$(foreach name,$(fuzz_modules),$(eval $(BUILD)/libfuzzer/$(name).a: \
	$(patsubst %.c,$(BUILD)/libfuzzer/%.o,$(call sources_of,$(name)))))

# $(1) is the flavour, and $(2) the target.
objects_to_fuzz = $(patsubst %,$(BUILD)/$(1)/%.o,fuzz/$(2)_fuzz fuzz/harness $(fuzz_$(2)))
inputs_to_fuzz = $(objects_to_fuzz) $(fuzz_modules:%=$(BUILD)/$(1)/%.a)

define fuzz_target
$(BUILD)/test/fuzz/$(1): $(BUILD)/asan/fuzz/replay.o $(call inputs_to_fuzz,asan,$(1))
	$$(call say,LINK) $$(SYSTEM_CC) $$(SANITIZE) $$(FUZZ_WRAPS) -o $$@ $$^ $$(LIBS) $(CMOCKA)
$(BUILD)/fuzz/$(1): $(if $(filter $(1),$(fuzz_takes_json)),$(BUILD)/libfuzzer/fuzz/json_mutator.o) \
		$(call inputs_to_fuzz,libfuzzer,$(1))
	$$(call say,LINK) $$(FUZZ_CC) $$(FUZZ_FLAGS) -fsanitize=fuzzer $$(FUZZ_WRAPS) -o $$@ $$^ $$(LIBS)
endef
$(foreach name,$(fuzz_names),$(eval $(call fuzz_target,$(name))))

%/fuzz/wire_client: private FUZZ_WRAPS := -Wl,--wrap=pthread_cond_wait
%/fuzz/wire_hello: private FUZZ_WRAPS := -Wl,--wrap=channel_open,--wrap=pthread_create,--wrap=_exit
%/fuzz/wire_reply %/fuzz/wire_server: private FUZZ_WRAPS := -Wl,--wrap=handles_add
fuzz_wire_objects := $(foreach kind,asan libfuzzer, \
	$(foreach end,client hello reply server,$(call objects_to_fuzz,$(kind),wire_$(end))))
$(fuzz_wire_objects): | $(tables) $(call_headers)
$(BUILD)/asan/fuzz/wire_%.o: private WARNINGS += -Wno-missing-field-initializers

fuzz_generated_in = $(patsubst %,$(BUILD)/$(1)/cuda/remote/%.o,$(call generated_for,%_server) served cuda_client)
$(call fuzz_generated_in,asan) $(call fuzz_generated_in,libfuzzer): $(wildcard cuda/remote/*/*.h)
# Optimising these would take longer than all the replays.
$(call fuzz_generated_in,asan): private SANITIZE += -O0

# Some targets call ASan, which the tests for arm64 lack.
UNIT_TESTS += $(if $(system),,$(fuzz_names:%=$(BUILD)/test/fuzz/%))

.PHONY: unit-fuzz fuzz fuzz-corpus
unit-fuzz: $(fuzz_names:%=$(BUILD)/test/fuzz/%)
	@scripts/run-tests $^

fuzz: $(FUZZ_TARGETS:%=$(BUILD)/fuzz/%) ## Fuzz the parsers, with clang: make fuzz [FUZZ_SECONDS=60] [FUZZ_TARGETS=...]
	@fuzz/run $(FUZZ_SECONDS) $^

fuzz-corpus: $(FUZZ_TARGETS:%=$(BUILD)/fuzz/%)
	@fuzz/keep $^

-include $(wildcard $(BUILD)/asan/fuzz/*.d $(fuzz_wire_objects:.o=.d) \
	$(addprefix $(BUILD)/libfuzzer/,fuzz/*.d $(MODULES:%=%/*.d)))
