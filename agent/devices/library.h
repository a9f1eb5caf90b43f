/* NVIDIA's management library, NVML. Any call here can hang, so none belongs on the event loop. */
#pragma once

#include "agent/devices/driver.h"
#include "agent/devices/survey.h"

struct library;

struct library *library_new(const struct driver_search *search); /* which must outlive it */
void library_free(struct library *library);

/* Never fails: the survey says what is wrong. NVML is opened on first use, and again when it has
 * failed or its file has been replaced. */
struct survey *library_survey(struct library *library);
