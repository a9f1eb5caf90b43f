/* Surveys the cards through NVML. Any call here can hang, so none belongs on the event loop. */
#pragma once

#include "agent/devices/driver.h"
#include "agent/devices/survey.h"

struct library;

struct library *library_new(const struct driver_search *search); /* which must outlive it */
void library_free(struct library *library);

/* Never fails: the survey says what is wrong. NVML is opened on first use, and again when it has
 * failed, its file has been replaced or a card has stayed away. */
struct survey *library_survey(struct library *library);

/* A card is also away while fewer than this many answer, whatever the driver counts. */
void library_expect(struct library *library, size_t cards);

/* Whether a card has had a fault since this was last asked, which the next survey will tell. */
bool library_has_news(struct library *library);
