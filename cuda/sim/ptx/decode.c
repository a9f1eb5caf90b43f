/* Reads instructions. Whatever is not in these tables is refused, by name. */

#include "cuda/sim/ptx/parser.h"

#define CLOCK_MHZ 1410
#define COUNT(array) (sizeof(array) / sizeof *(array))

static const struct form {
    const char *name;
    size_t least, most;
    bool has_result;
} forms[] = {
#define FORM(name, least, most, has_result) {#name, least, most, has_result},
    OPCODES(FORM)};

enum field {
    SPACE,
    PART,
    ROUNDING,
    COMPARISON,
    ATOMIC,
    WIDTH,
    POLLS,
    FROM_GENERIC
};

static const struct modifier {
    const char *name;
    enum field field;
    unsigned value;
} modifiers[] = {
    {"global", SPACE, SPACE_GLOBAL},
    {"const", SPACE, SPACE_GLOBAL},
    {"shared", SPACE, SPACE_SHARED},
    {"local", SPACE, SPACE_LOCAL},
    {"param", SPACE, SPACE_PARAMETER},
    {"lo", PART, PART_LOW},
    {"hi", PART, PART_HIGH},
    {"wide", PART, PART_WIDE},
    {"rni", ROUNDING, ROUND_NEAREST},
    {"rzi", ROUNDING, ROUND_TO_ZERO},
    {"rmi", ROUNDING, ROUND_DOWN},
    {"rpi", ROUNDING, ROUND_UP},
    {"eq", COMPARISON, EQUAL},
    {"ne", COMPARISON, LESS | GREATER},
    {"lt", COMPARISON, LESS},
    {"le", COMPARISON, LESS | EQUAL},
    {"gt", COMPARISON, GREATER},
    {"ge", COMPARISON, GREATER | EQUAL},
    {"equ", COMPARISON, UNORDERED | EQUAL},
    {"neu", COMPARISON, UNORDERED | LESS | GREATER},
    {"ltu", COMPARISON, UNORDERED | LESS},
    {"leu", COMPARISON, UNORDERED | LESS | EQUAL},
    {"gtu", COMPARISON, UNORDERED | GREATER},
    {"geu", COMPARISON, UNORDERED | GREATER | EQUAL},
    {"nan", COMPARISON, UNORDERED},
    {"num", COMPARISON, LESS | EQUAL | GREATER},
    {"add", ATOMIC, OP_add},
    {"min", ATOMIC, OP_min},
    {"max", ATOMIC, OP_max},
    {"and", ATOMIC, OP_and},
    {"or", ATOMIC, OP_or},
    {"xor", ATOMIC, OP_xor},
    {"cas", ATOMIC, OP_cas},
    {"exch", ATOMIC, OP_exch},
    {"inc", ATOMIC, OP_inc},
    {"dec", ATOMIC, OP_dec},
    {"v2", WIDTH, 2},
    {"v4", WIDTH, 4},
    {"volatile", POLLS, 0},
    {"acquire", POLLS, 0},
    {"relaxed", POLLS, 0},
    {"to", FROM_GENERIC, 0},
};

/* Hints, scopes and orders that an interpreter meets anyway, and rounding to the nearest. */
static const char *const ignored[] = {
    "acq_rel", "aligned", "approx",  "ca", "cg", "cs",   "cta", "ftz", "full", "gl",
    "gpu",     "nc",      "release", "rn", "sc", "sync", "sys", "uni", "weak"};

static const struct special {
    const char *name;
    struct operand operand;
} specials[] = {
#define AXES(name, kind)                            \
    {name ".x", {kind, 0}}, {name ".y", {kind, 1}}, \
    {                                               \
        name ".z",                                  \
        {                                           \
            kind, 2                                 \
        }                                           \
    }
    AXES("%tid", OPERAND_THREAD),           AXES("%ctaid", OPERAND_BLOCK),
    AXES("%ntid", OPERAND_BLOCK_SIZE),      AXES("%nctaid", OPERAND_GRID_SIZE),
    {"%laneid", {OPERAND_LANE, 0}},         {"%globaltimer", {OPERAND_TIMER, 1000}},
    {"%clock", {OPERAND_TIMER, CLOCK_MHZ}}, {"%clock64", {OPERAND_TIMER, CLOCK_MHZ}},
    {"WARP_SZ", {OPERAND_CONSTANT, 32}},
};

static bool set_field(struct instruction *instruction, const struct modifier *modifier)
{
    const enum opcode opcode = instruction->opcode;
    switch (modifier->field) {
    case SPACE:
        instruction->space = modifier->value;
        return true;
    case PART:
        instruction->part = modifier->value;
        return opcode == OP_mul || opcode == OP_mad;
    case ROUNDING:
        instruction->rounding = modifier->value;
        return opcode == OP_cvt;
    case COMPARISON:
        instruction->comparison = modifier->value;
        return opcode == OP_setp;
    case ATOMIC:
        instruction->atomic = modifier->value;
        instruction->polls = modifier->value == OP_cas || modifier->value == OP_exch;
        return opcode == OP_atom || opcode == OP_red;
    case WIDTH:
        instruction->width = modifier->value;
        return opcode == OP_ld || opcode == OP_st;
    case POLLS:
        instruction->polls = opcode == OP_ld;
        return true;
    default:
        instruction->from_generic = true;
        return opcode == OP_cvta;
    }
}

static bool modify(struct instruction *instruction, const char *name)
{
    for (size_t i = 0; i < COUNT(modifiers); i++)
        if (strcmp(name, modifiers[i].name) == 0)
            return set_field(instruction, &modifiers[i]);
    for (size_t i = 0; i < COUNT(ignored); i++)
        if (strcmp(name, ignored[i]) == 0)
            return true;
    return parser_type(name,
                       instruction->type.bits ? &instruction->source_type : &instruction->type);
}

static bool uses_memory(enum opcode opcode)
{
    return opcode == OP_ld || opcode == OP_st || opcode == OP_atom || opcode == OP_red;
}

static bool decode_name(const char *name, struct instruction *instruction)
{
    char words[MAX_TOKEN];
    char *rest = memcpy(words, name, strlen(name) + 1);
    const char *first = strsep(&rest, ".");
    size_t opcode = 0;
    while (opcode < COUNT(forms) && strcmp(first, forms[opcode].name) != 0)
        opcode++;
    if (opcode == COUNT(forms))
        return false;
    instruction->opcode = (enum opcode)opcode;
    while (rest)
        if (!modify(instruction, strsep(&rest, ".")))
            return false;
    if (uses_memory(instruction->opcode))
        return instruction->type.bits >= 8;
    return (instruction->type.bits > 0 || !forms[opcode].has_result) &&
           (instruction->source_type.bits > 0) == (opcode == OP_cvt);
}

static struct operand read_value(struct parser *parser, struct type type)
{
    struct operand operand;
    bool named = parser_look_up(&parser->symbols, parser->token, &operand);
    for (size_t i = 0; i < COUNT(specials) && !named; i++) {
        named = strcmp(parser->token, specials[i].name) == 0;
        operand = specials[i].operand;
    }
    if (!named)
        return (struct operand){OPERAND_CONSTANT, parser_number(parser, type)};
    parser_next(parser);
    return operand;
}

static struct operand read_operand(struct parser *parser, struct instruction *instruction)
{
    if (instruction->opcode == OP_bra) {
        parser_define(parser, &parser->jumps, parser->token, 0,
                      (struct operand){.value = parser->kernel->code.count});
        parser_next(parser);
        return (struct operand){0};
    }
    if (!uses_memory(instruction->opcode) || !parser_accept(parser, "["))
        return read_value(parser, instruction->opcode == OP_cvt ? instruction->source_type
                                                                : instruction->type);
    struct operand base = read_value(parser, WHOLE);
    if (parser_accept(parser, "+") || parser->token[0] == '-')
        instruction->offset = parser_number(parser, WHOLE);
    parser_expect(parser, "]");
    return base;
}

static size_t read_operands(struct parser *parser, struct instruction *instruction)
{
    size_t count = 0;
    for (bool more = parser->token[0] != ';'; more && count < MAX_OPERANDS;
         more = parser_accept(parser, ",")) {
        if (instruction->width > 1)
            parser_accept(parser, "{");
        struct operand operand = instruction->operands[count++] = read_operand(parser, instruction);
        if (instruction->width > 1)
            parser_accept(parser, "}");
        instruction->polls |= operand.kind == OPERAND_TIMER;
        parser->kernel->threads_matter |= operand.kind == OPERAND_THREAD ||
                                          operand.kind == OPERAND_BLOCK ||
                                          operand.kind == OPERAND_LANE;
    }
    return count;
}

static bool operands_fit(const struct instruction *instruction, size_t count)
{
    const struct form *form = &forms[instruction->opcode];
    for (size_t i = 0; form->has_result && i < instruction->width; i++)
        if (instruction->operands[i].kind != OPERAND_REGISTER)
            return false;
    if (instruction->opcode == OP_ld || instruction->opcode == OP_st)
        return count == instruction->width + 1;
    return count >= form->least && count <= form->most;
}

void parser_instruction(struct parser *parser)
{
    struct instruction instruction = {.width = 1, .guard = {OPERAND_CONSTANT, 1}};
    if (parser_accept(parser, "@")) {
        instruction.guard_negated = parser_accept(parser, "!");
        instruction.guard = read_value(parser, WHOLE);
    }
    char name[MAX_TOKEN];
    memcpy(name, parser->token, sizeof name);
    if (!decode_name(name, &instruction)) {
        parser_refuse(parser, name);
        return;
    }
    parser_next(parser);
    if (!operands_fit(&instruction, read_operands(parser, &instruction)))
        parser_fail(parser, "\"%s\" is not simulated with these operands", name);
    parser_expect(parser, ";");
    parser->kernel->threads_matter |=
        uses_memory(instruction.opcode) && instruction.opcode != OP_ld;
    (void)PARSER_ADD(parser, &parser->kernel->code, instruction);
}
