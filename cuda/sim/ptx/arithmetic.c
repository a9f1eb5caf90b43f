/* What instructions compute. There is no libm here, as the driver needs only libc. */

#include "cuda/sim/ptx/instruction.h"

typedef __int128 wide;

static uint64_t mask(uint64_t bits)
{
    return bits >= 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
}

uint64_t ptx_extend(struct type type, uint64_t value)
{
    bool negative = type.family == 's' && (value >> (type.bits - 1) & 1);
    return negative ? value | ~mask(type.bits) : value & mask(type.bits);
}

static wide to_whole(struct type type, uint64_t value)
{
    value = ptx_extend(type, value);
    return type.family == 's' ? (wide)(int64_t)value : (wide)value;
}

union real {
    uint64_t bits64;
    uint32_t bits32;
    double f64;
    float f32;
};

static double to_real(struct type type, uint64_t value)
{
    return type.bits == 32 ? (union real){.bits32 = (uint32_t)value}.f32 : (union real){value}.f64;
}

uint64_t ptx_from_real(struct type type, double value)
{
    return type.bits == 32 ? (union real){.f32 = (float)value}.bits32
                           : (union real){.f64 = value}.bits64;
}

static double round_real(double value, enum rounding rounding)
{
    if (rounding == ROUND_NONE || !(__builtin_fabs(value) < 0x1p52))
        return value;
    double whole = (double)(int64_t)value;
    double rest = value - whole;
    bool past_half =
        __builtin_fabs(rest) > 0.5 || (__builtin_fabs(rest) == 0.5 && (int64_t)whole % 2 != 0);
    bool away = rounding == ROUND_NEAREST
                    ? past_half
                    : (rounding == ROUND_DOWN && rest < 0) || (rounding == ROUND_UP && rest > 0);
    return __builtin_copysign(__builtin_fabs(whole) + away, value);
}

static uint64_t saturate(struct type type, double value)
{
    wide most = mask(type.bits - (type.family == 's' ? 1U : 0U));
    wide least = type.family == 's' ? -most - 1 : 0;
    if (__builtin_isnan(value))
        return 0;
    if (value >= (double)most)
        return (uint64_t)most;
    return (uint64_t)(value <= (double)least ? least : (wide)value);
}

static uint64_t convert(const struct instruction *instruction, uint64_t value)
{
    struct type from = instruction->source_type;
    struct type to = instruction->type;
    if (from.family != 'f' && to.family != 'f')
        return ptx_extend(to, ptx_extend(from, value));
    if (from.family != 'f')
        return ptx_from_real(to, to.bits == 32 ? (float)to_whole(from, value)
                                               : (double)to_whole(from, value));
    double real = round_real(to_real(from, value), instruction->rounding);
    return to.family == 'f' ? ptx_from_real(to, real) : saturate(to, real);
}

static unsigned compare(struct type type, uint64_t a, uint64_t b)
{
    if (type.family != 'f')
        return to_whole(type, a) < to_whole(type, b)   ? LESS
               : to_whole(type, a) > to_whole(type, b) ? GREATER
                                                       : EQUAL;
    double x = to_real(type, a);
    double y = to_real(type, b);
    return x < y ? LESS : x > y ? GREATER : x == y ? EQUAL : UNORDERED;
}

static double compute_real(enum opcode opcode, double a, double b, double c)
{
    switch (opcode) {
    case OP_add:
        return a + b;
    case OP_sub:
        return a - b;
    case OP_mul:
        return a * b;
    case OP_div:
        return a / b;
    case OP_abs:
        return __builtin_fabs(a);
    case OP_neg:
        return -a;
    case OP_min:
        return a < b || __builtin_isnan(b) ? a : b;
    case OP_max:
        return a > b || __builtin_isnan(b) ? a : b;
    case OP_rcp:
        return 1 / a;
    case OP_sqrt:
        return __builtin_sqrt(a);
    case OP_rsqrt:
        return 1 / __builtin_sqrt(a);
    default:
        return (double)((long double)a * b + c);
    }
}

static uint64_t multiply(const struct instruction *instruction, wide a, wide b)
{
    unsigned __int128 product = (unsigned __int128)a * (unsigned __int128)b;
    return (uint64_t)(instruction->part == PART_HIGH ? product >> instruction->type.bits : product);
}

static uint64_t extract_field(struct type type, uint64_t value, uint8_t start, uint8_t length)
{
    uint64_t field = (uint64_t)(to_whole(type, value) >> (start < 64 ? start : 64));
    type.bits = length < type.bits ? length : type.bits;
    return length ? ptx_extend(type, field) : 0;
}

static uint64_t insert_field(uint64_t field, uint64_t into, uint8_t start, uint8_t length)
{
    return start < 64 ? (into & ~(mask(length) << start)) | (field & mask(length)) << start : into;
}

static uint64_t compute_whole(const struct instruction *instruction, enum opcode opcode,
                              const uint64_t *in)
{
    const struct type type = instruction->type;
    const wide a = to_whole(type, in[0]);
    const wide b = to_whole(type, in[1]);
    const uint32_t shift = (uint32_t)in[1] < 64 ? (uint32_t)in[1] : 64;
    switch (opcode) {
    case OP_add:
        return in[0] + in[1];
    case OP_sub:
        return in[0] - in[1];
    case OP_mul:
        return multiply(instruction, a, b);
    case OP_mad:
        return multiply(instruction, a, b) + in[2];
    case OP_div:
        return b ? (uint64_t)(a / b) : UINT64_MAX;
    case OP_rem:
        return b ? (uint64_t)(a % b) : UINT64_MAX;
    case OP_abs:
        return (uint64_t)(a < 0 ? -a : a);
    case OP_neg:
        return -in[0];
    case OP_min:
        return (uint64_t)(a < b ? a : b);
    case OP_max:
        return (uint64_t)(a > b ? a : b);
    case OP_and:
        return in[0] & in[1];
    case OP_or:
        return in[0] | in[1];
    case OP_xor:
        return in[0] ^ in[1];
    case OP_not:
        return ~in[0];
    case OP_shl:
        return (uint64_t)((unsigned __int128)in[0] << shift);
    case OP_shr:
        return (uint64_t)(a >> shift);
    case OP_popc:
        return (uint64_t)__builtin_popcountll((uint64_t)a);
    case OP_clz:
        return a ? (uint64_t)__builtin_clzll((uint64_t)a) + type.bits - 64 : type.bits;
    case OP_bfe:
        return extract_field(type, in[0], (uint8_t)in[1], (uint8_t)in[2]);
    case OP_bfi:
        return insert_field(in[0], in[1], (uint8_t)in[2], (uint8_t)in[3]);
    case OP_cas:
        return a == b ? in[2] : in[0];
    case OP_inc:
        return a >= b ? 0 : in[0] + 1;
    default:
        return a == 0 || a > b ? in[1] : in[0] - 1; /* dec */
    }
}

uint64_t ptx_compute(const struct instruction *instruction, enum opcode opcode, const uint64_t *in)
{
    const struct type type = instruction->type;
    const uint64_t window = (uint64_t)instruction->space << SPACE_SHIFT;
    switch (opcode) {
    case OP_mov:
        return in[0];
    case OP_exch:
        return in[1];
    case OP_selp:
        return in[2] & 1 ? in[0] : in[1];
    case OP_setp:
        return (compare(type, in[0], in[1]) & instruction->comparison) != 0;
    case OP_cvt:
        return convert(instruction, in[0]);
    case OP_cvta:
        return instruction->from_generic ? in[0] - window : in[0] + window;
    default:
        if (type.family != 'f')
            return compute_whole(instruction, opcode, in);
        return ptx_from_real(type, compute_real(opcode, to_real(type, in[0]), to_real(type, in[1]),
                                                to_real(type, in[2])));
    }
}
