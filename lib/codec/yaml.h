/* YAML, read into JSON values. JSON is YAML too. */
#pragma once

#include "lib/codec/json.h"

/* Reads one document; an empty one gives JSON null. Plain scalars become null, booleans and decimal
 * numbers as in YAML 1.2. Anchors and merge keys work. A key given twice or a NUL is refused, and
 * so is a document that, with its aliases expanded, is deeper than 64 levels or larger than 200,000
 * values, of which each 256 bytes of a string count as one. */
int yaml_parse(const char *bytes, size_t length, json_t **ret, struct error *err);

/* The same for a file of at most 16 MiB. Errors name the file. */
int yaml_load(const char *path, json_t **ret, struct error *err);
