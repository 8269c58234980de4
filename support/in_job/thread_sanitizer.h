// In a program that is built with ThreadSanitizer, that checks mpitap's calls of the C library too. But it
// sees neither mpitap's atomics nor its system calls, so it must be told of them.
#pragma once

// NOLINTBEGIN(*-identifier-naming, *-reserved-identifier, cert-dcl*)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* address);
[[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* address);
}
// NOLINTEND(*-identifier-naming, *-reserved-identifier, cert-dcl*)

namespace mpitap::support {

inline bool hasThreadSanitizer() { return __tsan_acquire != nullptr; }

// All that a thread did before the first comes before what another does after the second.
inline void annotateHandOver(void* meeting) {
  if (hasThreadSanitizer()) __tsan_release(meeting);
}
inline void annotateTakeOver(void* meeting) {
  if (hasThreadSanitizer()) __tsan_acquire(meeting);
}

}  // namespace mpitap::support
