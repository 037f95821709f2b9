/* The doors by which a program enters the CUDA driver, and the gate behind them (gate.h).
 *
 * While the gate is open a door only jumps to its hook or to the driver. Otherwise the call is made
 * between aliquot_gate_enter and aliquot_gate_leave, with all that it may have as arguments:
 * the integer registers, four floating ones, and GATE_STACK_WORDS words of the stack. */

#include "preload/gate.h"
#include "preload/hook_table.h"
#include "preload/unhooked_table.h"

/* The gate and the doors of the launches share a page with their hooks (hooks_launch.cc). */
        .section .text.hot, "ax", %progbits
        .set    word, 0

.macro  BEGIN name
        .globl  \name
        .type   \name, %function
        .p2align 4
\name:
        .cfi_startproc
.endm

.macro  END name
        .cfi_endproc
        .size   \name, . - \name
.endm

#if defined(__x86_64__)

/* A door passes its hook or its slot in r11, and the kind of passage in r10. */
.macro  TAKING name
        BEGIN   \name
        endbr64
        lea     aliquot_hook_\name(%rip), %r11
        mov     $GATE_TAKING, %r10d
        jmp     aliquot_gate
        END     \name
.endm

.macro  HOOKED name
        BEGIN   \name
        endbr64
        cmpb    $0, aliquot_gate_open(%rip)
        jne     aliquot_hook_\name
        lea     aliquot_hook_\name(%rip), %r11
        mov     $GATE_HOOKED, %r10d
        jmp     aliquot_gate
        END     \name
.endm

.macro  TO_SLOT
        endbr64
        lea     aliquot_gate_slots + 8 * slot(%rip), %r11
        {disp32} jmp aliquot_through_slot
        .set    slot, slot + 1
.endm

        BEGIN   aliquot_through_slot
        mov     $GATE_UNHOOKED, %r10d
        cmpb    $0, aliquot_gate_open(%rip)
        je      aliquot_gate
        cmpq    $0, (%r11)
        je      aliquot_gate
        jmp     *(%r11)
        END     aliquot_through_slot

        BEGIN   aliquot_gate
        push    %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        mov     %rsp, %rbp
        .cfi_def_cfa_register %rbp
        sub     $112, %rsp
        mov     %rdi, -8(%rbp)
        mov     %rsi, -16(%rbp)
        mov     %rdx, -24(%rbp)
        mov     %rcx, -32(%rbp)
        mov     %r8, -40(%rbp)
        mov     %r9, -48(%rbp)
        movq    %xmm0, -56(%rbp)
        movq    %xmm1, -64(%rbp)
        movq    %xmm2, -72(%rbp)
        movq    %xmm3, -80(%rbp)
        mov     %r11, -112(%rbp)        /* the Passage */
        mov     %r10, -104(%rbp)
        movq    $0, -96(%rbp)
        cmp     $GATE_TAKING, %r10d
        jne     .Lenter
        cmpb    $0, aliquot_gate_open(%rip)
        jne     .Lcall
.Lenter:
        lea     -112(%rbp), %rdi
        call    aliquot_gate_enter
        mov     %rax, %r11
        mov     -8(%rbp), %rdi
        mov     -16(%rbp), %rsi
        mov     -24(%rbp), %rdx
        mov     -32(%rbp), %rcx
        mov     -40(%rbp), %r8
        mov     -48(%rbp), %r9
        movq    -56(%rbp), %xmm0
        movq    -64(%rbp), %xmm1
        movq    -72(%rbp), %xmm2
        movq    -80(%rbp), %xmm3
.Lcall:
        .rept   GATE_STACK_WORDS
        .set    word, word - 1
        push    16 + 8 * (GATE_STACK_WORDS + word)(%rbp)
        .endr
        call    *%r11
        cmp     $GATE_OUT_OF_MEMORY, %eax
        je      .Lleave
        cmpq    $0, -96(%rbp)
        je      .Lreturn
.Lleave:
        lea     -112(%rbp), %rsp
        mov     %eax, -88(%rbp)
        mov     %rsp, %rdi
        mov     %eax, %esi
        call    aliquot_gate_leave
        test    %al, %al
        jnz     .Lenter
        mov     -88(%rbp), %eax
.Lreturn:
        leave
        .cfi_def_cfa %rsp, 8
        ret
        END     aliquot_gate

#elif defined(__aarch64__)

/* A door passes its hook or its slot in x16, and the kind of passage in x17. */
.macro  TO_HOOK name, kind
        BEGIN   \name
        hint    34                      /* bti c */
        adrp    x16, aliquot_hook_\name
        add     x16, x16, :lo12:aliquot_hook_\name
        mov     x17, \kind
        b       aliquot_gate
        END     \name
.endm

.macro  TAKING name
        TO_HOOK \name, GATE_TAKING
.endm

.macro  HOOKED name
        TO_HOOK \name, GATE_HOOKED
.endm

.macro  TO_SLOT
        hint    34
        adrp    x16, aliquot_gate_slots + 8 * slot
        add     x16, x16, :lo12:aliquot_gate_slots + 8 * slot
        b       aliquot_through_slot
        .set    slot, slot + 1
.endm

        BEGIN   aliquot_through_slot
        mov     x17, GATE_UNHOOKED
        adrp    x9, aliquot_gate_open
        ldrb    w9, [x9, :lo12:aliquot_gate_open]
        cbz     w9, aliquot_gate
        ldar    x9, [x16]
        cbz     x9, aliquot_gate
        mov     x16, x9
        br      x16
        END     aliquot_through_slot

        BEGIN   aliquot_gate
        adrp    x9, aliquot_gate_open
        ldrb    w9, [x9, :lo12:aliquot_gate_open]
        cbz     w9, .Lframe
        cmp     x17, GATE_HOOKED
        b.ne    .Lframe
        br      x16
.Lframe:
        stp     x29, x30, [sp, -144]!
        .cfi_def_cfa_offset 144
        .cfi_offset 29, -144
        .cfi_offset 30, -136
        mov     x29, sp
        .cfi_def_cfa_register 29
        sub     sp, sp, 8 * GATE_STACK_WORDS
        stp     x0, x1, [x29, 16]
        stp     x2, x3, [x29, 32]
        stp     x4, x5, [x29, 48]
        stp     x6, x7, [x29, 64]
        stp     d0, d1, [x29, 80]
        stp     d2, d3, [x29, 96]
        stp     x16, x17, [x29, 112]    /* the Passage */
        str     xzr, [x29, 128]
        cmp     x17, GATE_TAKING
        b.ne    .Lenter
        cbnz    w9, .Lcall
.Lenter:
        add     x0, x29, 112
        bl      aliquot_gate_enter
        mov     x16, x0
        ldp     x0, x1, [x29, 16]
        ldp     x2, x3, [x29, 32]
        ldp     x4, x5, [x29, 48]
        ldp     x6, x7, [x29, 64]
        ldp     d0, d1, [x29, 80]
        ldp     d2, d3, [x29, 96]
.Lcall:
        .rept   GATE_STACK_WORDS / 2
        ldp     x9, x10, [x29, 144 + 8 * word]
        stp     x9, x10, [sp, 8 * word]
        .set    word, word + 2
        .endr
        blr     x16
        ldr     x9, [x29, 128]
        cbnz    x9, .Lleave
        cmp     w0, GATE_OUT_OF_MEMORY
        b.ne    .Lreturn
.Lleave:
        str     w0, [x29, 136]
        mov     w1, w0
        add     x0, x29, 112
        bl      aliquot_gate_leave
        tbnz    w0, 0, .Lenter
        ldr     w0, [x29, 136]
.Lreturn:
        mov     sp, x29
        ldp     x29, x30, [sp], 144
        .cfi_restore 30
        .cfi_restore 29
        .cfi_def_cfa sp, 0
        ret
        END     aliquot_gate

#endif

        .hidden aliquot_gate, aliquot_through_slot

#define ALIQUOT_DOOR(name) TAKING name;
        ALIQUOT_TAKING_HOOKS(ALIQUOT_DOOR)
#undef ALIQUOT_DOOR

        .text
#define ALIQUOT_DOOR(name) HOOKED name;
        ALIQUOT_OTHER_CUDA_HOOKS(ALIQUOT_DOOR)
#undef ALIQUOT_DOOR

/* One door of GATE_DOOR_BYTES for each slot: first those that have a name, then the spare ones. */
.macro  UNHOOKED name
        .globl  \name
        .type   \name, %function
        .size   \name, GATE_DOOR_BYTES
\name:
        TO_SLOT
.endm

        .set    slot, 0
        BEGIN   aliquot_gate_doors
        .hidden aliquot_gate_doors
#define ALIQUOT_DOOR(name) UNHOOKED name;
        ALIQUOT_UNHOOKED(ALIQUOT_DOOR)
        .rept   GATE_SPARE_DOORS
        TO_SLOT
        .endr
        END     aliquot_gate_doors

        .section .note.GNU-stack, "", %progbits
