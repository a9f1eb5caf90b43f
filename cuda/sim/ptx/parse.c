/* Reads a module: its variables, and its kernels with their declarations and labels. */

#include <stdio.h>

#include "cuda/sim/ptx/parser.h"

#define MAX_REGISTERS 65536
#define MAX_SCOPES 64
#define MAX_GLOBAL_BYTES ((size_t)1 << 44)
#define MAX_PARAMETER_BYTES 32764
#define MAX_SHARED_BYTES 49152
#define MAX_LOCAL_BYTES (512 * 1024)

static struct type read_type(struct parser *parser)
{
    struct type type = WHOLE;
    if (parser->token[0] != '.' || !parser_type(parser->token + 1, &type))
        parser_refuse(parser, parser->token);
    parser_next(parser);
    return type;
}

static char *read_name(struct parser *parser)
{
    if (parser->token[0] == '.')
        parser_refuse(parser, parser->token);
    char *name = strdup(parser->token);
    if (!name)
        parser_fail(parser, "out of memory");
    parser_next(parser);
    return name;
}

static void read_initial(struct parser *parser, struct type type, struct ptx_variable *variable)
{
    bool listed = parser_accept(parser, "{");
    do {
        uint64_t value = parser_number(parser, type);
        for (int shift = 0; shift < type.bits; shift += 8)
            (void)PARSER_ADD(parser, &variable->initial, (uint8_t)(value >> shift));
    } while (listed && parser_accept(parser, ","));
    if (listed)
        parser_expect(parser, "}");
    if (variable->initial.count > variable->bytes)
        parser_fail(parser, "too many initial values");
}

static void free_variable(struct ptx_variable *variable)
{
    free(variable->name);
    free(variable->initial.items);
}

/* Places a variable at the end of a space of at most `most` bytes. `list` may be NULL. */
static void read_variable(struct parser *parser, enum operand_kind kind, size_t *end, size_t most,
                          struct ptx_variables *list)
{
    size_t alignment = parser_accept(parser, ".align") ? parser_number(parser, WHOLE) : 0;
    struct type type = read_type(parser);
    struct ptx_variable variable = {.name = read_name(parser), .bytes = type.bits / 8};
    alignment = alignment ? alignment : variable.bytes;
    bool too_large = alignment == 0 || alignment > 1024;
    while (parser_accept(parser, "[")) {
        size_t count = parser->token[0] == ']' ? 0 : parser_number(parser, WHOLE);
        too_large |= __builtin_mul_overflow(variable.bytes, count, &variable.bytes);
        parser_expect(parser, "]");
    }
    if (alignment > 0 && !too_large)
        variable.offset = (*end + alignment - 1) / alignment * alignment;
    if (too_large || variable.bytes > most || variable.offset > most - variable.bytes ||
        (variable.bytes == 0) != (kind == OPERAND_DYNAMIC_SHARED))
        parser_fail(parser, "\"%s\" has a bad size", variable.name ? variable.name : "");
    *end = variable.offset + variable.bytes;

    if (kind == OPERAND_GLOBAL && parser_accept(parser, "="))
        read_initial(parser, type, &variable);
    if (variable.name)
        parser_define(parser, &parser->symbols, variable.name, 0,
                      (struct operand){kind, variable.offset});
    if (!list || !PARSER_ADD(parser, list, variable))
        free_variable(&variable);
}

static void read_registers(struct parser *parser)
{
    read_type(parser);
    do {
        char *name = read_name(parser);
        size_t count = 0;
        if (parser_accept(parser, "<")) {
            count = parser_number(parser, WHOLE);
            parser_expect(parser, ">");
        }
        if (count >= MAX_REGISTERS - parser->kernel->registers)
            parser_fail(parser, "too many registers");
        if (name)
            parser_define(parser, &parser->symbols, name, count,
                          (struct operand){OPERAND_REGISTER, parser->kernel->registers});
        parser->kernel->registers += count ? count : 1;
        free(name);
    } while (parser_accept(parser, ","));
}

static void forget(struct symbols *symbols, size_t keep)
{
    while (symbols->count > keep)
        free(symbols->items[--symbols->count].name);
}

static bool skip_debug_line(struct parser *parser)
{
    if (strcmp(parser->token, ".loc") != 0 && strcmp(parser->token, ".file") != 0)
        return false;
    parser->rest += strcspn(parser->rest, "\n");
    parser_next(parser);
    return true;
}

static void read_declaration(struct parser *parser)
{
    struct ptx_kernel *kernel = parser->kernel;
    if (parser_accept(parser, ".reg"))
        read_registers(parser);
    else if (parser_accept(parser, ".shared"))
        read_variable(parser, OPERAND_CONSTANT, &kernel->shared_bytes, MAX_SHARED_BYTES, NULL);
    else if (parser_accept(parser, ".local"))
        read_variable(parser, OPERAND_CONSTANT, &kernel->local_bytes, MAX_LOCAL_BYTES, NULL);
    else if (!parser_accept(parser, ".pragma"))
        parser_refuse(parser, parser->token);
    parser_expect(parser, ";");
}

static void read_label(struct parser *parser)
{
    if (parser_look_up(&parser->labels, parser->token, &(struct operand){0}))
        parser_fail(parser, "the label \"%s\" is used twice", parser->token);
    parser_define(parser, &parser->labels, parser->token, 0,
                  (struct operand){.value = parser->kernel->code.count});
    parser_next(parser);
    parser_expect(parser, ":");
}

static void read_scope(struct parser *parser, int depth)
{
    size_t outer_symbols = parser->symbols.count;
    if (depth > MAX_SCOPES)
        parser_fail(parser, "scopes nest too deeply");
    parser_expect(parser, "{");
    while (parser->token[0] && parser->token[0] != '}') {
        if (skip_debug_line(parser))
            continue;
        if (parser->token[0] == '{')
            read_scope(parser, depth + 1);
        else if (parser->token[0] == '.')
            read_declaration(parser);
        else if (parser->rest[0] == ':' && parser->rest[1] != ':')
            read_label(parser);
        else
            parser_instruction(parser);
    }
    parser_expect(parser, "}");
    forget(&parser->symbols, outer_symbols);
}

static void resolve_jumps(struct parser *parser)
{
    vector_each(jump, &parser->jumps)
        if (!parser->complaint[0] &&
            !parser_look_up(&parser->labels, jump->name,
                            parser->kernel->code.items[jump->operand.value].operands))
            parser_fail(parser, "there is no label \"%s\"", jump->name);
    forget(&parser->jumps, 0);
    forget(&parser->labels, 0);
}

static void read_kernel(struct parser *parser)
{
    struct ptx_program *program = parser->program;
    size_t outer_symbols = parser->symbols.count;
    if (!PARSER_ADD(parser, &program->kernels,
                    (struct ptx_kernel){.shared_bytes = parser->module_shared_bytes}))
        return;
    struct ptx_kernel *kernel = parser->kernel =
        &program->kernels.items[program->kernels.count - 1];
    kernel->name = read_name(parser);
    if (parser_accept(parser, "(") && !parser_accept(parser, ")")) {
        do {
            parser_expect(parser, ".param");
            read_variable(parser, OPERAND_CONSTANT, &kernel->parameter_bytes, MAX_PARAMETER_BYTES,
                          &kernel->parameters);
        } while (parser_accept(parser, ","));
        parser_expect(parser, ")");
    }
    while (parser->token[0] && parser->token[0] != '{')
        parser_next(parser); /* hints for the compiler, such as .maxntid */
    read_scope(parser, 0);
    (void)PARSER_ADD(parser, &kernel->code,
                     (struct instruction){OP_ret, .guard = {OPERAND_CONSTANT, 1}});
    resolve_jumps(parser);
    forget(&parser->symbols, outer_symbols);
}

static void read_definition(struct parser *parser)
{
    struct ptx_program *program = parser->program;
    bool external = parser_accept(parser, ".extern");
    (void)(parser_accept(parser, ".visible") || parser_accept(parser, ".weak"));
    if (parser_accept(parser, ".entry")) {
        read_kernel(parser);
        return;
    }
    if (parser_accept(parser, ".shared"))
        read_variable(parser, external ? OPERAND_DYNAMIC_SHARED : OPERAND_CONSTANT,
                      &parser->module_shared_bytes, MAX_SHARED_BYTES, NULL);
    else if (!external && (parser_accept(parser, ".global") || parser_accept(parser, ".const")))
        read_variable(parser, OPERAND_GLOBAL, &program->global_bytes, MAX_GLOBAL_BYTES,
                      &program->variables);
    else
        parser_refuse(parser, parser->token);
    parser_expect(parser, ";");
}

static void read_module(struct parser *parser)
{
    parser_next(parser);
    parser_expect(parser, ".version");
    parser_next(parser);
    parser_expect(parser, ".target");
    do
        parser_next(parser);
    while (parser_accept(parser, ","));
    parser_expect(parser, ".address_size");
    parser_expect(parser, "64");
    while (parser->token[0])
        if (!skip_debug_line(parser))
            read_definition(parser);
}

struct ptx_program *ptx_parse(const char *text, char *complaint)
{
    struct ptx_program *program = calloc(1, sizeof *program);
    snprintf(complaint, PTX_COMPLAINT_SIZE, "%s", program ? "" : "out of memory");
    if (!program)
        return NULL;
    struct parser parser = {
        .rest = text, .line = 1, .complaint = complaint, .program = ptx_ref(program)};
    read_module(&parser);
    forget(&parser.symbols, 0);
    free(parser.symbols.items);
    free(parser.labels.items);
    free(parser.jumps.items);
    if (!complaint[0])
        return program;
    ptx_unref(program);
    return NULL;
}

struct ptx_program *ptx_ref(struct ptx_program *program)
{
    program->references++;
    return program;
}

static void free_variables(struct ptx_variables *variables)
{
    vector_each(variable, variables)
        free_variable(variable);
    free(variables->items);
}

void ptx_unref(struct ptx_program *program)
{
    if (!program || --program->references > 0)
        return;
    vector_each(kernel, &program->kernels) {
        free(kernel->name);
        free_variables(&kernel->parameters);
        free(kernel->code.items);
    }
    free(program->kernels.items);
    free_variables(&program->variables);
    free(program);
}
