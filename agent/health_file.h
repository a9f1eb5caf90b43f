/* The cards' histories in the state directory, since the driver tells of an event only once. */
#pragma once

#include "agent/health.h"
#include "lib/base/error.h"

/* Adds the histories of this boot. A file that is missing is no error. */
int health_load(struct health *health, const char *directory, const char *boot_id,
                struct error *err);

int health_save(const struct health *health, const char *directory, const char *boot_id,
                struct error *err);
