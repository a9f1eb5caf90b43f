/* Why a demand fits nowhere: the reason, and a message with the figures. */
#pragma once

#include "controller/core/nodefit.h"
#include "controller/core/plan.h"
#include "controller/core/trial.h"

/* Sets the plan's wait. */
void explain(struct trial *trial, const struct nodefit *nodefit, struct plan *plan);

/* Appends what a claim asks for, as "2 x 4096 MiB and 30% compute". */
void describe_spec(const struct claim_spec *spec, struct buffer *text);
