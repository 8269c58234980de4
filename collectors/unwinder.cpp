#include "collectors/unwinder.h"

#include <dlfcn.h>
#include <libunwind.h>

#include <type_traits>

#include "collectors/housekeeping.h"
#include "collectors/process.h"
#include "collectors/system.h"

namespace mpitap::collectors {
namespace {

static_assert(std::is_same_v<Backtrace, decltype(&unw_backtrace)>);

Backtrace load() {
  Backtrace function = nullptr;
  housekeeping([&] {
    if (void* const library = openPrivately(MPITAP_UNWIND_NAME, MPITAP_UNWIND_FOLDER)) {
      function = reinterpret_cast<Backtrace>(dlsym(library, "unw_backtrace"));
    }
    if (function == nullptr) {
      process().remark("unwind", "cannot open " MPITAP_UNWIND_NAME
                                 ": calls keep one frame, and Fortran calls none; install libunwind");
    }
  });
  return function;
}

}  // namespace

Backtrace backtraceFunction() {
  static const Backtrace function = load();
  return function;
}

}  // namespace mpitap::collectors
