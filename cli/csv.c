#include "cli/csv.h"

#include <ctype.h>

#define SEPARATORS ",;\t|"
#define MAX_TITLE_LINES 20
#define ABSENT SIZE_MAX

struct scanner {
    const char *at;
    char separator;
    size_t line;
};

static bool is_line_end(char c)
{
    return c == '\0' || c == '\n' || c == '\r';
}

static void advance(struct scanner *scanner)
{
    char passed = *scanner->at++;

    scanner->line += passed == '\n' || (passed == '\r' && *scanner->at != '\n');
}

static int scan_quoted(struct scanner *scanner, struct buffer *cell, struct error *err)
{
    size_t first_line = scanner->line;

    for (advance(scanner); *scanner->at; advance(scanner)) {
        if (*scanner->at == '"' && *++scanner->at != '"')
            return 0;
        buffer_append(cell, scanner->at, 1);
    }
    return error_set(err, EINVAL, "line %zu: a quote is never closed", first_line);
}

static char *trimmed(const char *text)
{
    text += strspn(text, " \t\r\n");
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return xstrndup(text, length);
}

static int scan_cell(struct scanner *scanner, struct strings *cells, struct error *err)
{
    auto_buffer struct buffer cell = {0};

    scanner->at += strspn(scanner->at, " ");
    if (*scanner->at == '"' && scan_quoted(scanner, &cell, err) < 0)
        return -err->code;

    const char *start = scanner->at;
    while (*scanner->at != scanner->separator && !is_line_end(*scanner->at))
        scanner->at++;
    buffer_append(&cell, start, (size_t)(scanner->at - start));
    *vec_add(cells) = trimmed(buffer_text(&cell));
    return 0;
}

/* Empty cells at the end are left out, so an empty row has none. */
static int scan_row(struct scanner *scanner, struct strings *cells, struct error *err)
{
    for (;; scanner->at++) {
        if (scan_cell(scanner, cells, err) < 0)
            return -err->code;
        if (*scanner->at != scanner->separator)
            break;
    }
    for (size_t line = scanner->line; *scanner->at && scanner->line == line;)
        advance(scanner);
    while (cells->count && !*cells->items[cells->count - 1])
        free(cells->items[--cells->count]);
    return 0;
}

static bool names_column(const char *cell, const char *name)
{
    for (; *cell && *name; cell++, name++)
        if (tolower((unsigned char)*cell) != *name && !(*name == '_' && strchr(" -", *cell)))
            return false;
    return !*cell && !*name;
}

/* A line, as a candidate for the header. */
struct header {
    struct scanner after;
    size_t line, width, matches;
    const char *missing, *repeated; /* the first of each, or NULL */
};

/* Fills `positions` with the cell of each column. */
static void match_header(struct header *header, const struct strings *cells,
                         const struct csv_column *columns, size_t count, size_t *positions)
{
    header->width = cells->count;
    for (size_t column = 0; column < count; column++) {
        positions[column] = ABSENT;
        for (size_t i = 0; i < cells->count; i++) {
            if (!names_column(cells->items[i], columns[column].name))
                continue;
            if (positions[column] != ABSENT && !header->repeated)
                header->repeated = columns[column].name;
            positions[column] = i;
        }
        header->matches += positions[column] != ABSENT;
        if (positions[column] == ABSENT && !columns[column].optional && !header->missing)
            header->missing = columns[column].name;
    }
}

static int find_header(const char *text, const struct csv_column *columns, size_t count,
                       size_t *positions, struct header *ret, struct error *err)
{
    struct header nearest = {0};

    for (const char *separator = SEPARATORS; *separator; separator++) {
        struct scanner scanner = {text, *separator, 1};

        for (int titles = 0; *scanner.at && titles <= MAX_TITLE_LINES;) {
            auto_strings struct strings cells = {0};

            *ret = (struct header){.line = scanner.line};
            if (scan_row(&scanner, &cells, err) < 0)
                break; /* perhaps only with this separator */
            ret->after = scanner;
            match_header(ret, &cells, columns, count, positions);
            if (!ret->missing && ret->repeated)
                return error_set(err, EINVAL, "line %zu: the header has the column %s twice",
                                 ret->line, ret->repeated);
            if (!ret->missing)
                return 0;
            nearest = ret->matches > nearest.matches ? *ret : nearest;
            titles += cells.count > 0;
        }
    }
    if (nearest.matches)
        return error_set(err, EINVAL, "line %zu: the header has no column %s", nearest.line,
                         nearest.missing);

    auto_buffer struct buffer names = {0};
    for (size_t i = 0; i < count; i++)
        if (!columns[i].optional)
            buffer_printf(&names, "%s%s", names.length ? ", " : "", columns[i].name);
    return error_set(err, EINVAL, "found no header with the columns %s", buffer_text(&names));
}

static int read_rows(struct header *header, const size_t *positions, size_t count,
                     struct csv_rows *rows, struct error *err)
{
    for (struct scanner *scanner = &header->after; *scanner->at;) {
        auto_strings struct strings cells = {0};
        struct csv_row row = {.line = scanner->line};

        if (scan_row(scanner, &cells, err) < 0)
            return -err->code;
        if (cells.count > header->width)
            return error_set(err, EINVAL,
                             "line %zu: it has %zu cells, and the header only %zu; put a cell that "
                             "holds the separator in quotes",
                             row.line, cells.count, header->width);
        for (size_t i = 0; cells.count && i < count; i++)
            strings_add(&row.cells, positions[i] < cells.count ? cells.items[positions[i]] : "");
        if (cells.count)
            *vec_add(rows) = row;
    }
    return 0;
}

int csv_parse(const char *text, size_t length, const struct csv_column *columns, size_t count,
              struct csv_rows *ret, struct error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    auto_free size_t *positions = xcalloc(count, sizeof *positions);
    struct header header;

    if (strlen(text) != length)
        return error_set(err, EINVAL, "it is not UTF-8 text; save it as CSV in UTF-8");
    if (text_starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    if (find_header(text, columns, count, positions, &header, err) < 0 ||
        read_rows(&header, positions, count, ret, err) < 0) {
        csv_rows_done(ret);
        return -err->code;
    }
    return 0;
}

void csv_rows_done(struct csv_rows *rows)
{
    vec_foreach(row, rows)
        strings_done(&row->cells);
    vec_done(rows);
}
