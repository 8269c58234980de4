#include "recorder/quiet_thread.h"

#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <memory>
#include <mutex>
#include <span>

#include "collectors/sampling/thread_status.h"
#include "support/in_job/bell.h"

namespace mpitap::recorder {
namespace {

constexpr std::size_t kQuietStack = 512 << 10;

std::array<std::atomic<int>, 8> quietTids;  // 0 where free
support::Bell quietThreadListed;

void replaceQuietTid(int old, int replacement) {
  for (std::atomic<int>& place : quietTids) {
    if (int expected = old; place.compare_exchange_strong(expected, replacement)) return;
  }
}

void* runQuietly(void* argument) {
  const std::unique_ptr<std::function<void()>> work(static_cast<std::function<void()>*>(argument));
  replaceQuietTid(0, collectors::ownTid());
  quietThreadListed.ring();
  (*work)();
  replaceQuietTid(collectors::ownTid(), 0);
  return nullptr;
}

// The C library takes these out of each thread's stack, and Fortran programs may have megabytes of them.
std::size_t threadLocalBytes() {
  std::size_t bytes = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* sum) {
        for (const auto& segment : std::span{module->dlpi_phdr, module->dlpi_phnum}) {
          if (segment.p_type == PT_TLS) *static_cast<std::size_t*>(sum) += segment.p_memsz + segment.p_align;
        }
        return 0;
      },
      &bytes);
  return bytes;
}

}  // namespace

std::error_code startQuietThread(const std::function<void()>& work) {
  static std::mutex oneAtATime;
  const std::lock_guard lock(oneAtATime);
  auto copy = std::make_unique<std::function<void()>>(work);
  const std::uint32_t heard = quietThreadListed.rings();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, kQuietStack + threadLocalBytes());
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, runQuietly, copy.get());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  if (error != 0) return {error, std::generic_category()};
  static_cast<void>(copy.release());  // NOLINT(*-unused-return-value): the thread owns it
  while (quietThreadListed.rings() == heard) quietThreadListed.wait(heard, support::kSecond);
  return {};
}

std::vector<int> quietThreads() {
  std::vector<int> tids(quietTids.begin(), quietTids.end());
  std::erase(tids, 0);
  return tids;
}

bool isQuietThread(int tid) {
  return std::ranges::any_of(quietTids, [tid](const std::atomic<int>& listed) { return listed == tid; });
}

}  // namespace mpitap::recorder
