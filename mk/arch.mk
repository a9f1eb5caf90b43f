# What to build for. The host is amd64; `make ARCH=arm64` cross-compiles into build/arm64.

ARCH := amd64
PKG_CONFIG := pkg-config
CMOCKA := -lcmocka

ifeq ($(ARCH),amd64)
BUILD ?= build
toolchain := $(GPUPOOL_CACHE)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

# SANITIZER=thread puts all code under TSan, and SANITIZER=address builds the programs as the tests are.
ifeq ($(SANITIZER),thread)
# TSan does not follow fences. Ours order pages that processes share, which it cannot see anyway.
SANITIZERS := -fsanitize=thread -Wno-tsan
test_filter := $(BUILD)/asan/scripts/leave_out.o
endif

else ifeq ($(ARCH),arm64)
BUILD ?= build/arm64
toolchain := $(GPUPOOL_CACHE)/arm64
system := $(toolchain)/system
system_libraries := $(system)/usr/lib/aarch64-linux-gnu

# The -isystem, -B and -L put these before a cross libc that the host may have.
override CC := aarch64-linux-gnu-gcc
override AR := aarch64-linux-gnu-ar
SYSTEM_FLAGS := --sysroot=$(system) -isystem $(system)/usr/include/aarch64-linux-gnu \
	-isystem $(system)/usr/include -B$(system_libraries) -L$(system_libraries) \
	-Wl,-rpath-link,$(system_libraries)
PKG_CONFIG := PKG_CONFIG_PATH= PKG_CONFIG_LIBDIR=$(system_libraries)/pkgconfig \
	PKG_CONFIG_SYSROOT_DIR=$(system) pkg-config

# libgcc chooses among its atomics in a constructor, and the limiter may have none.
TENANT_ARCH_FLAGS := -mno-outline-atomics -isystem $(toolchain)/sysroot/usr/include

# ASan cannot look for leaks under qemu-user, and UBSan's traps need no library.
SANITIZERS := -fsanitize=undefined -fsanitize-undefined-trap-on-error
test_filter := $(BUILD)/asan/scripts/leave_out.o

# All 40 would take several minutes there.
$(BUILD)/asan/controller/core/invariants_test.o: private SANITIZE += -DSEEDS=4

else
$(error ARCH must be amd64 or arm64, not '$(ARCH)')
endif

ifdef test_filter
CMOCKA := $(test_filter) -Wl,--wrap=_cmocka_run_group_tests $(CMOCKA)
endif

# The compiler for what runs on the libraries of our own images.
SYSTEM_CC = $(CC) $(SYSTEM_FLAGS)
