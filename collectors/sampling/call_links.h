// Tells whether a return address belongs to a call of a certain function. A stack that is read while its
// thread runs has leftovers of earlier calls, and is believed only where each frame's call leads to the next.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

namespace mpitap::collectors {

struct CodeRange {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
};

class CallLinks {
 public:
  // `functionAt` gives the function that holds an address, or an empty range.
  explicit CallLinks(std::function<CodeRange(std::uintptr_t)> functionAt)
      : functionAt_(std::move(functionAt)) {}

  // As processor::calledBefore.
  std::optional<std::uint64_t> calledBefore(std::uintptr_t returnAddress);
  // A call through a pointer may lead to any function.
  bool mayLeadTo(std::uintptr_t returnAddress, std::uintptr_t function);
  // For when code has been unloaded.
  void forget();

 private:
  bool mayJumpTo(std::uintptr_t from, std::uintptr_t function, int jumpsLeft);

  std::function<CodeRange(std::uintptr_t)> functionAt_;
  std::unordered_map<std::uintptr_t, std::optional<std::uint64_t>> calls_;
  std::unordered_map<std::uintptr_t, std::vector<std::uint64_t>> tailCalls_;
};

}  // namespace mpitap::collectors
