#include "recorder/thread/signal_context.h"

#include <pthread.h>
#include <unwind.h>

#include <cerrno>
#include <csignal>

namespace mpitap::recorder {
namespace {

// A handler runs with its own signal blocked, unless it has SA_NODEFER. SA_RESETHAND leaves that flag set.
bool mayHandlerRun() {
  sigset_t blocked{};
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  const int before = errno;
  bool may = false;
  for (int signal = 1; signal < NSIG && !may; ++signal) {
    struct sigaction action {};
    may = sigismember(&blocked, signal) == 1 ||
          (sigaction(signal, nullptr, &action) == 0 && (action.sa_flags & SA_NODEFER) != 0);
  }
  errno = before;
  return may;
}

}  // namespace

bool isInSignalHandler() {
  if (!mayHandlerRun()) return false;

  struct Search {
    int framesLeft = 24;
    int interrupted = 0;
  } search;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        auto& state = *static_cast<Search*>(data);
        _Unwind_GetIPInfo(frame, &state.interrupted);
        return state.interrupted != 0 || --state.framesLeft == 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
      },
      &search);
  return search.interrupted != 0;
}

}  // namespace mpitap::recorder
