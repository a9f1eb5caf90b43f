/* Looks into an installed card, and injects faults, while processes use it. */
#pragma once

#include "lib/codec/json.h"

/* `fault` is NAME=NUMBER. The names are xid, ecc, lost, nvml-hangs and outsider-mib. */
int control_inject(const char *root, int minor, const char *fault, struct error *err);

int control_read_record(const char *root, int minor, json_t **ret, struct error *err);
