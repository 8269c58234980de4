#include "collectors/sampling/call_links.h"

#include <algorithm>

#include "collectors/own_memory.h"
#include "collectors/processor.h"

namespace mpitap::collectors {
namespace {

constexpr std::size_t kMostLinks = 20'000;
constexpr std::size_t kLongestSearched = 64 << 10;  // of a function's code
constexpr int kMostTailCalls = 3;                   // in a row

}  // namespace

void CallLinks::forget() {
  calls_.clear();
  tailCalls_.clear();
}

std::optional<std::uint64_t> CallLinks::calledBefore(std::uintptr_t returnAddress) {
  if (calls_.size() + tailCalls_.size() > kMostLinks) forget();
  const auto [call, isNew] = calls_.try_emplace(returnAddress);
  if (isNew) call->second = processor::calledBefore(returnAddress);
  return call->second;
}

bool CallLinks::mayLeadTo(std::uintptr_t returnAddress, std::uintptr_t function) {
  const std::optional<std::uint64_t> called = calledBefore(returnAddress);
  return called && mayJumpTo(*called, function, kMostTailCalls);
}

bool CallLinks::mayJumpTo(std::uintptr_t from, std::uintptr_t function, int jumpsLeft) {
  if (from == function || from == processor::kThroughPointer) return true;
  if (jumpsLeft == 0) return false;
  const auto [entry, isNew] = tailCalls_.try_emplace(from);
  std::vector<std::uint64_t>& targets = entry->second;
  if (const CodeRange range = isNew ? functionAt_(from) : CodeRange{}; range.start == from) {
    std::vector<std::uint8_t> code(std::min(range.end - range.start, kLongestSearched));
    readOwnMemory(from, std::as_writable_bytes(std::span(code)));
    targets = processor::tailCallsIn(code, from);
  }
  return std::ranges::any_of(targets,
                             [&](std::uint64_t next) { return mayJumpTo(next, function, jumpsLeft - 1); });
}

}  // namespace mpitap::collectors
