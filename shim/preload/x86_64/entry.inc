// The router keeps the registers that carry arguments. No MPI function takes a floating-point one.
R"(
  .pushsection .text
  .set .Lslot, 0
  .macro mpitap_entry name
    .globl \name
    .type \name, @function
    .p2align 4
  \name:
    .cfi_startproc
    endbr64
    mov mpitapSlots + 8 * .Lslot(%rip), %r11
    test %r11, %r11
    jz 1f
    jmp *%r11
  1:
    mov $.Lslot, %r11d
    jmp mpitapRouter
    .cfi_endproc
    .size \name, . - \name
    .set .Lslot, .Lslot + 1
  .endm

  .type mpitapRouter, @function
  mpitapRouter:
    .cfi_startproc
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
      push %\register
      .cfi_adjust_cfa_offset 8
    .endr
    mov %r11, %rdi
    mov 56(%rsp), %rsi
    call mpitapFillSlot
    mov %rax, %r11
    .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
      pop %\register
      .cfi_adjust_cfa_offset -8
    .endr
    jmp *%r11
    .cfi_endproc
  .size mpitapRouter, . - mpitapRouter

  .globl dlsym
  .type dlsym, @function
  dlsym:
    .cfi_startproc
    endbr64
    .irp register, rdi, rsi, rdx
      push %\register
      .cfi_adjust_cfa_offset 8
    .endr
    call mpitapRouteDlsym
    .irp register, rdx, rsi, rdi
      pop %\register
      .cfi_adjust_cfa_offset -8
    .endr
    jmp *%rax
    .cfi_endproc
  .size dlsym, . - dlsym
)"
