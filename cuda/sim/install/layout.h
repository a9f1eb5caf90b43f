/* Where a driver's files lie under its root, as the GPU Operator lays them out. */
#pragma once

#if defined(__aarch64__)
#define LAYOUT_LIBRARY_DIR "/usr/lib/aarch64-linux-gnu"
#else
#define LAYOUT_LIBRARY_DIR "/usr/lib/x86_64-linux-gnu"
#endif

/* Each is installed as NAME.VERSION, with the link NAME.1. */
#define LAYOUT_LIBRARIES                \
    {                                   \
        "libcuda.so", "libnvidia-ml.so" \
    }

/* In dev/, beside one nvidiaN for each card. */
#define LAYOUT_CONTROL_DEVICES                        \
    {                                                 \
        "nvidiactl", "nvidia-uvm", "nvidia-uvm-tools" \
    }
