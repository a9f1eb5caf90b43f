/* Catches what a test writes to stdout or stderr, one stream at a time. */
#pragma once

#include <stdio.h>

void capture_begin(FILE *stream);
char *capture_end(void); /* free it */
