/* A card's UUID is 16 bytes to CUDA, and text to NVML and everything else. */
#pragma once

#define UUID_BYTES 16
#define UUID_TEXT_SIZE sizeof "GPU-01234567-89ab-cdef-0123-456789abcdef"

static inline void uuid_format(const char bytes[static UUID_BYTES],
                               char text[static UUID_TEXT_SIZE])
{
    static const char digits[] = "0123456789abcdef";
    *text++ = 'G';
    *text++ = 'P';
    *text++ = 'U';
    for (int i = 0; i < UUID_BYTES; i++) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10)
            *text++ = '-';
        *text++ = digits[(unsigned char)bytes[i] >> 4];
        *text++ = digits[(unsigned char)bytes[i] & 15];
    }
    *text = '\0';
}
