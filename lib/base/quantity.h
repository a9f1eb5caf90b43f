/* Kubernetes quantities, such as 10Gi, 500m, 3k and 1e3. */
#pragma once

#include <stdint.h>

#define MIB (INT64_C(1) << 20)

/* Both round away from zero, as Kubernetes does, and return 0, -EINVAL or -ERANGE. */
int quantity_parse(const char *text, int64_t *ret);
int quantity_parse_milli(const char *text, int64_t *ret_milli);

struct quantity {
    char text[32];
};

/* Exact, in the largest binary unit that divides it: 3001Mi, 80Gi, 0. */
struct quantity quantity_from_mib(int64_t mib);

/* For tables: at most one decimal, as 640Mi or 2.9Gi. */
struct quantity quantity_rounded_from_mib(int64_t mib);
