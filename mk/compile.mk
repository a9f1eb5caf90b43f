# Compiles each module twice: hardened for the programs, and under ASan and UBSan for the tests.
#
# In a module, NAME_test.c is a unit test, NAME_live.c a test that needs an API server,
# NAME_testing.c a helper that only tests link, and NAME.proto is compiled by protobuf-c.

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Werror
CUDA_INCLUDE ?= $(GPUPOOL_CACHE)/cuda/include
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DGPUPOOL_VERSION='"$(VERSION)"' -I. \
	-isystem $(BUILD)/gen -isystem $(CUDA_INCLUDE)
optimised := $(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS))))
PROTECT := -fstack-protector-strong -fstack-clash-protection -U_FORTIFY_SOURCE \
	$(if $(optimised),-D_FORTIFY_SOURCE=2)
PROTECT_LINK := -Wl,-z,relro,-z,now,-z,noexecstack
HARDEN := -fPIE $(PROTECT)
HARDEN_LINK := -pie $(PROTECT_LINK)
SANITIZE := -O1 -g $(SANITIZERS) -fno-omit-frame-pointer
LIBS = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -pthread -ldl -lm

# `make V=1` shows whole commands.
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $@;) mkdir -p $(@D);

sources_of = $(filter-out %/main.c %_test.c %_live.c %_testing.c,$(wildcard $(1)/*.c)) \
	$(patsubst %.proto,%.pb-c.c,$(wildcard $(1)/*.proto))
archives_of = $(foreach module,$(2) $(uses_$(2)),$(BUILD)/$(1)/$(module).a)
tests_named = $(patsubst %.c,$(BUILD)/test/%,$(wildcard $(addsuffix /$(1),$(2))))

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: %.proto
	$(call say,PROTO) protoc-c --c_out=$(BUILD)/gen $<

define flavour
$(BUILD)/$(1)/%.o: %.c VERSION
	$$(call say,CC) $$(SYSTEM_CC) $$(LANGUAGE) $$(WARNINGS) $(2) -MD -MP -c -o $$@ $$<
$(BUILD)/$(1)/%.o: $(BUILD)/gen/%.c
	$$(call say,CC) $$(SYSTEM_CC) $$(LANGUAGE) $(2) -c -o $$@ $$<
endef
$(eval $(call flavour,obj,$$(HARDEN) $$(CPPFLAGS) $$(CFLAGS)))
$(eval $(call flavour,asan,$$(SANITIZE)))

$(BUILD)/%.a:
	$(call say,AR) rm -f $@ && $(AR) rcs $@ $^

define module
$(BUILD)/obj/$(1).a: $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources_of,$(1)))
$(BUILD)/asan/$(1).a: $(patsubst %.c,$(BUILD)/asan/%.o,$(call sources_of,$(1)) \
	$(wildcard $(1)/*_testing.c))
$(foreach kind,obj asan,$(patsubst %.c,$(BUILD)/$(kind)/%.o,$(wildcard $(1)/*.c))): | \
	$(patsubst %.proto,$(BUILD)/gen/%.pb-c.h,$(wildcard $(1)/*.proto))
$(call tests_named,*_test.c,$(1)) $(call tests_named,*_live.c,$(1)): $(BUILD)/test/%: \
		$(BUILD)/asan/%.o $(call archives_of,asan,$(1)) $(BUILD)/asan/lib/codec.a
	$$(call say,LINK) $$(SYSTEM_CC) $$(SANITIZE) -o $$@ -Wl,--start-group $$(filter %.o %.a,$$^) \
		-Wl,--end-group $$(LIBS) $(CMOCKA)
.PHONY: unit-$(1)
unit-$(1): $(call tests_named,*_test.c,$(1))
	@scripts/run-tests $$^
endef
$(foreach name,$(MODULES),$(eval $(call module,$(name))))

program_flavour := $(if $(filter address,$(SANITIZER)),asan,obj)
PROGRAM_LINK := $(HARDEN_LINK) $(if $(filter address,$(SANITIZER)),$(SANITIZE))

# $(1) is the module, and $(2) the program's name.
define program
all: $(BUILD)/bin/$(2)
$(BUILD)/bin/$(2): $(BUILD)/$(program_flavour)/$(1)/main.o $(call archives_of,$(program_flavour),$(1))
	$$(call say,LINK) $$(SYSTEM_CC) $$(PROGRAM_LINK) $$(LDFLAGS) -o $$@ $$^ $$(LIBS)
endef
$(foreach name,$(PROGRAMS),$(eval $(call program,$(name),gpupool-$(name))))
$(eval $(call program,cli,kubectl-gpupool))

UNIT_TESTS := $(call tests_named,*_test.c,$(MODULES))
LIVE_TESTS := $(call tests_named,*_live.c,$(MODULES))

-include $(wildcard $(foreach kind,obj asan,$(MODULES:%=$(BUILD)/$(kind)/%/*.d)))
