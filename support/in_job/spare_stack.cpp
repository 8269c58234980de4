#include "support/in_job/spare_stack.h"

#include <pthread.h>
#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>

namespace mpitap::support {
namespace {

constexpr std::size_t kEnough = 128 << 10;

struct Excursion {
  const std::function<void()>& work;
  std::exception_ptr failure;
  ucontext_t home;
  ucontext_t away;
  std::array<std::byte, 2 * kEnough> stack;
};

thread_local Excursion* excursion = nullptr;

bool hasEnoughStack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return true;
  void* lowest = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<std::uintptr_t>(&attributes) - reinterpret_cast<std::uintptr_t>(lowest) >= kEnough;
}

void runExcursion() {
  Excursion& own = *excursion;
  try {
    own.work();
  } catch (const std::exception&) {
    own.failure = std::current_exception();
  }
}

}  // namespace

void withEnoughStack(const std::function<void()>& work) {
  if (hasEnoughStack()) return work();
  const std::unique_ptr<Excursion> own(new Excursion{work});  // make_unique would build it on the stack
  getcontext(&own->away);
  own->away.uc_stack = {.ss_sp = own->stack.data(), .ss_flags = 0, .ss_size = own->stack.size()};
  own->away.uc_link = &own->home;
  makecontext(&own->away, runExcursion, 0);
  excursion = own.get();
  swapcontext(&own->home, &own->away);
  if (own->failure) std::rethrow_exception(own->failure);
}

}  // namespace mpitap::support
