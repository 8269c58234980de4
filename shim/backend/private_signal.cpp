#include "shim/backend/private_signal.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>

#include "collectors/sampling/timer_source.h"

namespace mpitap::shim {
namespace {

// As the kernel has it. The C library's sigaction refuses this signal.
struct KernelAction {
  void (*handler)(int, siginfo_t*, void*);
  std::uint64_t flags;
  void (*restorer)();
  std::uint64_t mask;
};

std::array<std::atomic<PrivateSignalUser>, 2> privateSignalUsers;  // the timers, and the exit
std::atomic<void (*)(int, siginfo_t*, void*)> librarysHandler = nullptr;

void onPrivateSignal(int number, siginfo_t* info, void* context) {
  const int before = errno;
  bool taken = false;
  for (const PrivateSignalUser user : privateSignalUsers)
    taken = taken || (user != nullptr && user(*info, context));
  if (!taken) librarysHandler.load()(number, info, context);
  errno = before;
}

bool standBeforeLibrary() {
  if (librarysHandler != nullptr) return true;
  KernelAction action{};
  if (syscall(SYS_rt_sigaction, collectors::kTimerSignal, nullptr, &action, sizeof action.mask) != 0 ||
      (action.flags & SA_SIGINFO) == 0)
    return false;
  if (action.handler == onPrivateSignal) return true;
  librarysHandler = action.handler;
  // It blocks no other signal, or one for the process would go to another thread than usual meanwhile.
  action = {onPrivateSignal, action.flags | SA_ONSTACK | SA_RESTART, action.restorer, 0};
  return syscall(SYS_rt_sigaction, collectors::kTimerSignal, &action, nullptr, sizeof action.mask) == 0;
}

}  // namespace

bool catchPrivateSignal(PrivateSignalUser user) {
  for (std::atomic<PrivateSignalUser>& place : privateSignalUsers) {
    if (PrivateSignalUser found = nullptr; place.compare_exchange_strong(found, user) || found == user)
      return standBeforeLibrary();
  }
  return false;
}

}  // namespace mpitap::shim
