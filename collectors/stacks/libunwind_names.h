#pragma once

#include <dlfcn.h>
#include <libunwind.h>

// A member that holds one of libunwind's functions, from the member `library`. Its names are macros for
// those of one processor.
#define MPITAP_SPELLED(name) #name
#define MPITAP_FROM_LIBUNWIND(member, name) \
  decltype(&(name)) member =                \
      reinterpret_cast<decltype(&(name))>(library ? dlsym(library, MPITAP_SPELLED(name)) : nullptr)

namespace mpitap::collectors {

#if defined(__aarch64__) && UNW_VERSION < UNW_VERSION_CODE(1, 7)
constexpr bool kStopsAtSignatures = true;  // of return addresses
#else
constexpr bool kStopsAtSignatures = false;
#endif

}  // namespace mpitap::collectors
