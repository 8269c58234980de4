#pragma once

#include <cstddef>

namespace mpitap::collectors {

// Fills in return addresses, innermost first, and returns how many.
using Backtrace = int (*)(void** frames, int most);

// libunwind's, opened at the first use. Linking it would replace the program's own _Unwind_ functions.
// Null, after one message, if it cannot be opened.
Backtrace backtraceFunction();

}  // namespace mpitap::collectors
