// On aarch64, a function that signs its return address says so by a rule in its unwinding table. libunwind
// before 1.7 gives up at that rule, so it is shown the table with a rule that does nothing in its place.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace mpitap::collectors {

class SigningRules {
 public:
  using ReadWord = std::function<std::optional<std::uint64_t>(std::uintptr_t)>;

  // Takes the rules of the function that is about to be unwound.
  void find(std::uintptr_t begin, std::uintptr_t end, const ReadWord& readWord);
  // A word of the table, as libunwind is to see it.
  std::uint64_t hiddenIn(std::uintptr_t address, std::uint64_t word) const;

 private:
  std::vector<std::uintptr_t> places_;
};

}  // namespace mpitap::collectors
