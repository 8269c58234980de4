// Wrappers for the entries of fortran_entries.h.
#include <algorithm>
#include <utility>

#include "recorder/settings.h"
#include "shim/backend/lifecycle.h"
#include "shim/fortran_entries.h"

namespace mpitap::shim {
namespace {

using Subroutine = void (*)(void*, void*, void*, void*, void*);  // those with fewer ignore the rest

struct Entry {
  std::atomic<recorder::FunctionId> function;
  std::atomic<Subroutine> real;
};

std::array<Entry, kFortranEntries.size()> entries;

[[gnu::noinline]] void forward(const Entry& entry, const recorder::Caller& caller,
                               const std::array<void*, 5>& arguments) {
  recorder::Call call(entry.function, caller, recorder::CallKind::Usual);
  if (call) call.enteredByFortranName(entry.function);
  std::apply(entry.real.load(), arguments);
}

template <std::size_t Index>
void wrapper(void* a, void* b, void* c, void* d, void* e) {
  forward(entries[Index], MPITAP_CALLER, {a, b, c, d, e});
}

constexpr auto kWrappers = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array{&wrapper<Index>...};
}
(std::make_index_sequence<kFortranEntries.size()>{});

}  // namespace

void* wrapFortran(std::size_t entry, void* real) {
  std::string_view stem = kFortranEntries[entry - entry % 2];
  stem.remove_suffix(1);
  const auto& functions = recorder::functions();
  const auto function = std::ranges::find_if(
      functions, [&](const auto& known) { return recorder::namesFunction(stem, known.name); });
  if (function == functions.end()) return real;
  entries[entry].function = static_cast<recorder::FunctionId>(function - functions.begin());
  entries[entry].real = reinterpret_cast<Subroutine>(real);
  return reinterpret_cast<void*>(kWrappers[entry]);
}

}  // namespace mpitap::shim
