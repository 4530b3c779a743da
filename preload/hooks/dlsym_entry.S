// glibc's dlsym reads its return address to resolve RTLD_NEXT and RTLD_DEFAULT. So ours must end in a jump,
// which C++ cannot promise.
        .text
        .globl dlsym
        .type dlsym, @function
dlsym:
        .cfi_startproc
        endbr64
        push %rdi
        .cfi_adjust_cfa_offset 8
        push %rsi
        .cfi_adjust_cfa_offset 8
        sub $8, %rsp
        .cfi_adjust_cfa_offset 8
        call gpumemtrace_choose_dlsym
        add $8, %rsp
        .cfi_adjust_cfa_offset -8
        pop %rsi
        .cfi_adjust_cfa_offset -8
        pop %rdi
        .cfi_adjust_cfa_offset -8
        jmp *%rax
        .cfi_endproc
        .size dlsym, . - dlsym

        .section .note.GNU-stack, "", @progbits
