/* Words, numbers and names. */

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "cuda/sim/ptx/parser.h"

void parser_fail(struct parser *parser, const char *format, ...)
{
    if (!parser->complaint[0]) {
        int length = snprintf(parser->complaint, PTX_COMPLAINT_SIZE, "PTX line %d: ", parser->line);
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(parser->complaint + length, PTX_COMPLAINT_SIZE - (size_t)length, format,
                  arguments);
        va_end(arguments);
    }
    parser->rest = "";
    parser->token[0] = '\0';
}

void parser_refuse(struct parser *parser, const char *name)
{
    parser_fail(parser, name[0] ? "\"%s\" is unknown or not simulated" : "the text ends early%s",
                name);
}

/* Comments, and the strings of pragmas, mean nothing here. */
static size_t blank_length(const char *text)
{
    if (strncmp(text, "//", 2) == 0)
        return strcspn(text, "\n");
    if (strncmp(text, "/*", 2) == 0 && strstr(text + 2, "*/"))
        return (size_t)(strstr(text + 2, "*/") + 2 - text);
    if (*text == '"' && strchr(text + 1, '"'))
        return (size_t)(strchr(text + 1, '"') + 1 - text);
    return isspace((unsigned char)*text) ? 1 : 0;
}

void parser_next(struct parser *parser)
{
    for (size_t blank = blank_length(parser->rest); blank > 0; blank = blank_length(parser->rest))
        while (blank-- > 0)
            parser->line += *parser->rest++ == '\n';

    const char *end = parser->rest;
    while (isalnum((unsigned char)*end) || (*end && strchr("_$%.", *end)))
        end++;
    size_t length = end == parser->rest && *end ? 1 : (size_t)(end - parser->rest);
    if (length >= MAX_TOKEN) {
        parser_fail(parser, "a name is too long");
        return;
    }
    memcpy(parser->token, parser->rest, length);
    parser->token[length] = '\0';
    parser->rest += length;
}

bool parser_accept(struct parser *parser, const char *token)
{
    bool found = strcmp(parser->token, token) == 0;
    if (found)
        parser_next(parser);
    return found;
}

void parser_expect(struct parser *parser, const char *token)
{
    if (!parser_accept(parser, token))
        parser_fail(parser, "expected \"%s\", not \"%s\"", token, parser->token);
}

uint64_t parser_number(struct parser *parser, struct type type)
{
    const bool negative = parser_accept(parser, "-");
    const char *text = parser->token;
    char *end = parser->token;
    uint64_t value = 0;
    if (text[0] == '0' && text[1] && strchr("fFdD", text[1])) {
        value = strtoull(text + 2, &end, 16);
        value ^= (uint64_t)negative << (tolower(text[1]) == 'f' ? 31 : 63);
    } else if (isdigit((unsigned char)text[0]) && type.family == 'f') {
        value = ptx_from_real(type, strtod(text, &end) * (negative ? -1 : 1));
    } else if (isdigit((unsigned char)text[0])) {
        value = strtoull(text, &end, 0) * (negative ? UINT64_MAX : 1);
    }
    if (end == text || (*end && strcmp(end, "U") != 0))
        parser_refuse(parser, text);
    parser_next(parser);
    return value;
}

bool parser_type(const char *name, struct type *ret)
{
    static const char *const names[] = {"b8", "b16", "b32", "b64", "u8",  "u16", "u32", "u64",
                                        "s8", "s16", "s32", "s64", "f32", "f64", "b1"};
    name = strcmp(name, "pred") == 0 ? "b1" : name;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(name, names[i]) == 0) {
            *ret = (struct type){name[0], (uint8_t)strtoul(name + 1, NULL, 10)};
            return true;
        }
    }
    return false;
}

void parser_define(struct parser *parser, struct symbols *symbols, const char *name, size_t count,
                   struct operand operand)
{
    char *copy = strdup(name);
    if (!copy || !vector_add(symbols, (struct symbol){copy, count, operand})) {
        free(copy);
        parser_fail(parser, "out of memory");
    }
}

bool parser_look_up(const struct symbols *symbols, const char *name, struct operand *ret)
{
    for (size_t i = symbols->count; i-- > 0;) {
        const struct symbol *symbol = &symbols->items[i];
        size_t length = strlen(symbol->name);
        if (strncmp(name, symbol->name, length) != 0)
            continue;
        char *end;
        size_t number = strtoul(name + length, &end, 10);
        if (symbol->count ? name[length] && !*end && number < symbol->count : !name[length]) {
            *ret = (struct operand){symbol->operand.kind, symbol->operand.value + number};
            return true;
        }
    }
    return false;
}
