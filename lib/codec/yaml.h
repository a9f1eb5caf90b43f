/* YAML, read into JSON values. JSON is YAML too. */
#pragma once

#include "lib/codec/json.h"

/* Reads one document; an empty one gives JSON null. Plain scalars become null, booleans and numbers
 * by the YAML 1.2 core schema. Anchors and merge keys work; a key given twice is refused, and so is
 * a document deeper than 64 levels or, with its aliases expanded, larger than 200,000 values. */
int yaml_parse(const char *bytes, size_t length, json_t **ret, struct error *err);

/* The same for a file of at most 16 MiB. Errors name the file. */
int yaml_load(const char *path, json_t **ret, struct error *err);
