/* The parser's state. After the first complaint the text seems to end, so callers need not check.
 */
#pragma once

#include "cuda/sim/ptx/instruction.h"

#define MAX_TOKEN 1024

struct symbol {
    char *name;
    size_t count; /* of numbered registers, or 0 */
    struct operand operand;
};

struct parser {
    const char *rest;
    int line;
    char token[MAX_TOKEN]; /* a word, with its dots, or one other character; empty at the end */
    char *complaint;
    struct ptx_program *program;
    struct ptx_kernel *kernel;
    size_t module_shared_bytes;
    struct symbols VECTOR(struct symbol) symbols;
    struct symbols labels; /* with the instruction that each names */
    struct symbols jumps;  /* with the instruction that goes to each */
};

void parser_fail(struct parser *parser, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void parser_refuse(struct parser *parser, const char *name);
void parser_next(struct parser *parser);
bool parser_accept(struct parser *parser, const char *token);
void parser_expect(struct parser *parser, const char *token);

/* A whole or real number, with its sign, as a value of this type. */
uint64_t parser_number(struct parser *parser, struct type type);

/* False if the name, which has no dot, is not that of a type. */
bool parser_type(const char *name, struct type *ret);

void parser_define(struct parser *parser, struct symbols *symbols, const char *name, size_t count,
                   struct operand operand);
bool parser_look_up(const struct symbols *symbols, const char *name, struct operand *ret);

/* Reads one instruction, with its guard, into the kernel. */
void parser_instruction(struct parser *parser);

#define WHOLE ((struct type){'u', 64})
#define PARSER_ADD(parser, vector, ...) \
    (vector_add(vector, __VA_ARGS__) || (parser_fail(parser, "out of memory"), false))
