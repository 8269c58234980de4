#include "shim/preload/aborts.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "shim/preload/loader_lock.h"
#include "shim/preload/lookup.h"

namespace mpitap::shim {
namespace {

std::atomic<void (*)(bool)> abortWatcher = nullptr;

void tellWatcher(bool isCertain) {
  const int before = errno;
  if (const auto tell = abortWatcher.load()) tell(isCertain);
  errno = before;
}

constinit NextFunction<void(int)> nextExit("_exit");

[[gnu::constructor]] void findExit() { nextExit.get(); }  // a signal handler or a forked child could not

// How an MPI asks its launcher to kill the job. Open MPI's own copy of PMIx has a prefix.
constexpr std::array<std::string_view, 4> kAbortNames{"PMI_Abort", "PMI2_Abort", "PMIx_Abort",
                                                      "OPAL_MCA_PMIX3X_PMIx_Abort"};
using Abort = int (*)(void*, void*, void*, void*);  // those with fewer arguments ignore the rest
std::array<std::atomic<Abort>, kAbortNames.size()> realAborts;

template <std::size_t Index>
int onAbort(void* a, void* b, void* c, void* d) {
  tellWatcher(true);
  return realAborts[Index].load()(a, b, c, d);
}

constexpr auto kAbortHooks = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array{&onAbort<Index>...};
}
(std::make_index_sequence<kAbortNames.size()>{});

// The MPICH family has that function inside its library, out of reach. But it prints the error and flushes
// stderr just before, which it seldom does otherwise.
int onFlushByMpi(FILE* stream) {
  const int result = std::fflush(stream);
  if (stream == stderr) tellWatcher(false);
  return result;
}

void bindHooks() {
  const LoadedModules modules;
  const auto isWatched = [](std::string_view name) {
    return name == "fflush" || std::ranges::count(kAbortNames, name) != 0;
  };
  for (const ElfModule& module : modules.all()) {
    for (const Reference& reference : module.references(isWatched)) {
      if (reference.kind == Reference::Variable) continue;
      const auto index =
          static_cast<std::size_t>(std::ranges::find(kAbortNames, reference.name) - kAbortNames.begin());
      if (index == kAbortNames.size()) {
        if (&module == modules.mpi()) module.bind(reference, reinterpret_cast<void*>(&onFlushByMpi));
        continue;
      }
      // A reference that has not been called yet points into its own module.
      void* real = *reference.slot;
      if (module.contains(real)) real = realDlsym()(RTLD_DEFAULT, reference.name);
      if (real == nullptr) real = modules.find(modules.localScopeOf(module), reference.name);
      const auto found = reinterpret_cast<Abort>(real);
      if (Abort known = nullptr;
          found != nullptr && (realAborts[index].compare_exchange_strong(known, found) || known == found))
        module.bind(reference, reinterpret_cast<void*>(kAbortHooks[index]));
    }
  }
}

}  // namespace

void watchAborts(void (*tell)(bool isCertain)) {
  if (abortWatcher.exchange(tell) != nullptr) return;
  std::at_quick_exit([] { tellWatcher(true); });
  withLoaderLock(bindHooks);
  dlerror();  // our failed look-ups are not the program's
}

// Under other names, since the C library's header declares these with its own attributes.
[[noreturn, gnu::visibility("default")]] void exitAtOnce(int status) asm("_exit");
[[noreturn, gnu::visibility("default"), gnu::alias("_exit")]] void standardExitAtOnce(int status) asm(
    "_Exit");

void exitAtOnce(int status) {
  tellWatcher(true);
  nextExit.get()(status);
  __builtin_unreachable();
}

}  // namespace mpitap::shim
