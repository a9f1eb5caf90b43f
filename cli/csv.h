/* Tables in CSV, as people and spreadsheets save them: separated by commas, semicolons, tabs or
 * bars, with or without a byte order mark, with any line ends, and with a title above the header.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

struct csv_column {
    const char *name; /* matched in any letter case, and with a space or a hyphen for its _ */
    bool optional;
};

struct csv_row {
    size_t line;
    struct strings cells; /* one for each column asked for, trimmed; "" if it is absent */
};

struct csv_rows VEC(struct csv_row);

/* Reads the rows below the header that are not empty. The header is the first line that names all
 * the columns that are needed. */
int csv_parse(const char *text, size_t length, const struct csv_column *columns, size_t count,
              struct csv_rows *ret, struct error *err);

void csv_rows_done(struct csv_rows *rows);
