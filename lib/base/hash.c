#include "lib/base/hash.h"

#include <pthread.h>
#include <string.h>

#include "lib/base/random.h"

#define PRIME ((UINT64_C(1) << 61) - 1)
#define WORD_BYTES 7 /* so that a word is below PRIME */
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static uint64_t point, slope, offset;

static void choose_secrets(void)
{
    point = random_below(PRIME - 2) + 2;
    slope = random_below(PRIME - 1) + 1;
    offset = random_below(PRIME);
}

/* a * b + c, modulo PRIME but for a last subtraction. */
static uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c)
{
    unsigned __int128 product = (unsigned __int128)a * b + c;
    uint64_t sum = (uint64_t)(product & PRIME) + (uint64_t)(product >> 61);

    return (sum & PRIME) + (sum >> 61);
}

/* The bytes, as a polynomial, at a secret point; then a secret line, which makes the values of any
 * two keys independent. The last, fixed step keeps numbered keys from falling into a lattice. */
uint32_t hash_bytes(const void *bytes, size_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint64_t hash = length;

    pthread_once(&once, choose_secrets);
    for (size_t at = 0; at < length; at += WORD_BYTES) {
        uint64_t word = 0;

        memcpy(&word, (const char *)bytes + at,
               length - at < WORD_BYTES ? length - at : WORD_BYTES);
        hash = multiply_add(hash, point, word);
    }
    hash = multiply_add(hash, slope, offset);
    return (uint32_t)(((hash ^ hash >> 29) * GOLDEN_RATIO) >> 32);
}
