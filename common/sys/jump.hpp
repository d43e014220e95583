#pragma once

// Assembly for a function that jumps to the address in a word of memory. It leaves every argument
// where it is, so it serves any signature. It begins with the mark that CET and BTI ask for.
#if defined(__x86_64__)
#define DPUO_JUMP_THROUGH(word) "endbr64\n jmp *" word "(%rip)\n"
#elif defined(__aarch64__)
#define DPUO_JUMP_THROUGH(word) \
  "hint #34\n adrp x16, " word "\n ldr x16, [x16, #:lo12:" word "]\n br x16\n"
#else
#error "The host part needs x86-64 or 64-bit Arm"
#endif
