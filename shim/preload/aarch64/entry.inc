// The router keeps the registers that carry arguments. No MPI function takes a floating-point one.
// "hint 34" is "bti c", where an indirect call may land.
R"(
  .pushsection .text
  .set .Lslot, 0
  .macro mpitap_entry name
    .globl \name
    .type \name, %function
    .p2align 4
  \name:
    .cfi_startproc
    hint 34
    adrp x16, mpitapSlots + 8 * .Lslot
    add x16, x16, :lo12:mpitapSlots + 8 * .Lslot
    ldar x16, [x16]
    cbz x16, 1f
    br x16
  1:
    mov x16, .Lslot
    b mpitapRouter
    .cfi_endproc
    .size \name, . - \name
    .set .Lslot, .Lslot + 1
  .endm

  .macro mpitap_save
    stp x29, x30, [sp, -80]!
    .cfi_def_cfa_offset 80
    .cfi_offset x29, -80
    .cfi_offset x30, -72
    mov x29, sp
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
  .endm

  .macro mpitap_restore_and_jump
    mov x16, x0
    ldp x6, x7, [sp, 64]
    ldp x4, x5, [sp, 48]
    ldp x2, x3, [sp, 32]
    ldp x0, x1, [sp, 16]
    ldp x29, x30, [sp], 80
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    br x16
  .endm

  .type mpitapRouter, %function
  .p2align 2
  mpitapRouter:
    .cfi_startproc
    mpitap_save
    mov x0, x16
    mov x1, x30
    bl mpitapFillSlot
    mpitap_restore_and_jump
    .cfi_endproc
  .size mpitapRouter, . - mpitapRouter

  .globl dlsym
  .type dlsym, %function
  dlsym:
    .cfi_startproc
    hint 34
    mpitap_save
    bl mpitapRouteDlsym
    mpitap_restore_and_jump
    .cfi_endproc
  .size dlsym, . - dlsym
)"
