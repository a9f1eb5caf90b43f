/* The paths and queries of the API. */
#pragma once

#include "lib/kube/client.h"

/* Appends the request's path and query. Fails on a name that would lead to another path: an empty
 * one, say, would turn the deletion of one object into that of all. */
int url_append_path(struct buffer *url, const struct kube_request *request, struct error *err);

/* Appends "name=value", escaped, after a "&" if one is needed. An empty value adds nothing. */
void url_add_parameter(struct buffer *query, const char *name, const char *value);
