/*
 * For each entry point NAME in the table ENTRIES:
 *
 *   driver_NAME   jumps to the driver's NAME, leaving arguments and stack as they are
 *   NAME          a weak export of the same code, which a hook replaces just by being defined
 *
 * and a row of forward_entries. Nothing here needs a relocation, so it costs nothing to load.
 */

#if defined(__x86_64__)

.macro jump_through index
    movq forward_targets + 8 * \index(%rip), %r11
    testq %r11, %r11
    jz 1f
    jmp *%r11
1:  movl $\index, %r11d
    jmp resolve_and_jump
.endm

.macro resolve_keeping_arguments
    .irp register, rdi, rsi, rdx, rcx, r8, r9
    pushq %\register
    .cfi_adjust_cfa_offset 8
    .endr
    subq $136, %rsp
    .cfi_adjust_cfa_offset 136
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movaps %xmm\n, 16 * \n(%rsp)
    .endr
    movl %r11d, %edi
    call forward_resolve
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movaps 16 * \n(%rsp), %xmm\n
    .endr
    addq $136, %rsp
    .cfi_adjust_cfa_offset -136
    .irp register, r9, r8, rcx, rdx, rsi, rdi
    popq %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *%rax
.endm

#elif defined(__aarch64__)

.macro jump_through index
    adrp x16, forward_targets + 8 * \index
    add x16, x16, :lo12:forward_targets + 8 * \index
    ldar x16, [x16]
    cbz x16, 1f
    br x16
1:  mov w17, \index
    b resolve_and_jump
.endm

.macro argument_registers operation
    \operation x0, x1, [sp, 16]
    \operation x2, x3, [sp, 32]
    \operation x4, x5, [sp, 48]
    \operation x6, x7, [sp, 64]
    \operation q0, q1, [sp, 80]
    \operation q2, q3, [sp, 112]
    \operation q4, q5, [sp, 144]
    \operation q6, q7, [sp, 176]
.endm

.macro resolve_keeping_arguments
    stp x29, x30, [sp, -208]!
    .cfi_adjust_cfa_offset 208
    .cfi_rel_offset x30, 8
    argument_registers stp
    mov w0, w17
    bl forward_resolve
    mov x16, x0
    argument_registers ldp
    ldp x29, x30, [sp], 208
    .cfi_adjust_cfa_offset -208
    .cfi_restore x30
    br x16
.endm

#else
#error "the limiter supports x86-64 and aarch64"
#endif

.macro hidden_label name
    .globl \name
    .hidden \name
\name:
.endm

.macro entry name
    .text
    .p2align 4
    .weak \name
    .type \name, %function
\name:
    hidden_label driver_\name
    jump_through count
    .size \name, . - \name

    .section .rodata.names, "a"
.Lname_\name:
    .asciz "\name"

    .section .rodata
    .long .Lname_\name - .
    .long \name - .
    .long driver_\name - .
    .set count, count + 1
.endm

    .text
    .p2align 4
resolve_and_jump:
    .cfi_startproc
    resolve_keeping_arguments
    .cfi_endproc

    .section .rodata
    .p2align 2
    hidden_label forward_entries
    .set count, 0
#define ENTRY(name) entry name
#include ENTRIES
    hidden_label forward_entry_count
    .long count

    .bss
    .p2align 3
    hidden_label forward_targets
    .zero 8 * count

    .section .note.GNU-stack, "", %progbits
