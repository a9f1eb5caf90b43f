/* A decoded instruction. Every register holds 64 bits, of which an instruction uses the low ones.
 */
#pragma once

#include "cuda/sim/ptx/ptx.h"

/* With how many operands each takes, at least and at most, and whether the first is its result. */
/* clang-format off */
#define OPCODES(X)                                                                   \
    X(abs, 2, 2, true)         X(add, 3, 3, true)         X(and, 3, 3, true)         \
    X(atom, 3, 4, true)        X(bar, 1, 1, false)        X(barrier, 1, 1, false)    \
    X(bfe, 4, 4, true)         X(bfi, 5, 5, true)         X(bra, 1, 1, false)        \
    X(clz, 2, 2, true)         X(cvt, 2, 2, true)         X(cvta, 2, 2, true)        \
    X(div, 3, 3, true)         X(exit, 0, 0, false)       X(fence, 0, 0, false)      \
    X(fma, 4, 4, true)         X(ld, 2, 5, true)          X(mad, 4, 4, true)         \
    X(max, 3, 3, true)         X(membar, 0, 0, false)     X(min, 3, 3, true)         \
    X(mov, 2, 2, true)         X(mul, 3, 3, true)         X(nanosleep, 1, 1, false)  \
    X(neg, 2, 2, true)         X(not, 2, 2, true)         X(or, 3, 3, true)          \
    X(popc, 2, 2, true)        X(rcp, 2, 2, true)         X(red, 2, 2, false)        \
    X(rem, 3, 3, true)         X(ret, 0, 0, false)        X(rsqrt, 2, 2, true)       \
    X(selp, 4, 4, true)        X(setp, 3, 3, true)        X(shl, 3, 3, true)         \
    X(shr, 3, 3, true)         X(sqrt, 2, 2, true)        X(st, 2, 5, false)         \
    X(sub, 3, 3, true)         X(trap, 0, 0, false)       X(xor, 3, 3, true)
/* clang-format on */
#define MAX_OPERANDS 5

#define OPCODE_CONSTANT(name, least, most, has_result) OP_##name,
enum opcode {
    OPCODES(OPCODE_CONSTANT) OP_cas, /* these are only what an atomic instruction does */
    OP_exch,
    OP_inc,
    OP_dec,
};

struct type {
    char family; /* 'b', 'u', 's' or 'f'; a predicate is b1 */
    uint8_t bits;
};

/* A generic address has its space in its top bits. */
enum space {
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_PARAMETER
};
#define SPACE_SHIFT 60

/* A comparison is the set of outcomes for which it holds. */
enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8
};

enum part {
    PART_LOW,
    PART_HIGH,
    PART_WIDE
};
enum rounding {
    ROUND_NONE,
    ROUND_NEAREST,
    ROUND_TO_ZERO,
    ROUND_DOWN,
    ROUND_UP
};

enum operand_kind {
    OPERAND_CONSTANT,
    OPERAND_REGISTER,
    OPERAND_GLOBAL, /* an offset among the program's variables */
    OPERAND_DYNAMIC_SHARED,
    OPERAND_THREAD, /* the value of these four is the axis */
    OPERAND_BLOCK,
    OPERAND_BLOCK_SIZE,
    OPERAND_GRID_SIZE,
    OPERAND_LANE,
    OPERAND_TIMER, /* the value is its ticks in a microsecond */
};

struct operand {
    enum operand_kind kind;
    uint64_t value;
};

struct instruction {
    enum opcode opcode;
    enum opcode atomic;
    struct type type;
    struct type source_type; /* of a conversion */
    enum space space;
    enum part part;
    enum rounding rounding; /* to a whole number */
    unsigned comparison;
    unsigned width; /* of a vector */
    bool polls;     /* it reads what others may change, or the time */
    bool from_generic;
    bool guard_negated;
    struct operand guard;
    uint64_t offset; /* added to the address */
    struct operand operands[MAX_OPERANDS];
};

/* Extends a value of this type to 64 bits. */
uint64_t ptx_extend(struct type type, uint64_t value);
uint64_t ptx_from_real(struct type type, double value);

/* The result of an instruction that only computes, from the values of its other operands. */
uint64_t ptx_compute(const struct instruction *instruction, enum opcode opcode, const uint64_t *in);
