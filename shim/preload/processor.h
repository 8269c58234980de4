// What the preloaded library must know of the processor.
#pragma once

#include <elf.h>

namespace mpitap::shim {

#if defined(__x86_64__)

#define MPITAP_ENTRY_CODE "shim/preload/x86_64/entry.inc"
constexpr const char* kFirstGlibc = "GLIBC_2.2.5";
enum Relocation { kJumpSlot = R_X86_64_JUMP_SLOT, kGlobalData = R_X86_64_GLOB_DAT, kAbsolute = R_X86_64_64 };

#elif defined(__aarch64__)

#define MPITAP_ENTRY_CODE "shim/preload/aarch64/entry.inc"
constexpr const char* kFirstGlibc = "GLIBC_2.17";
enum Relocation {
  kJumpSlot = R_AARCH64_JUMP_SLOT,
  kGlobalData = R_AARCH64_GLOB_DAT,
  kAbsolute = R_AARCH64_ABS64
};

#endif

}  // namespace mpitap::shim
