// What differs between processors. Each has a folder, which also defines sampling/registers.h.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#if defined(__x86_64__)
#include "collectors/x86_64/processor.h"
#elif defined(__aarch64__)
#include "collectors/aarch64/processor.h"
#endif

namespace mpitap::collectors::processor {

// Whether readCounter() has one constant rate on all cores. Call it first.
bool startCounter();

// Whether the instruction before a return address calls a function by its name, and not through a pointer
// that it was given. `code` is the module's segment that holds it.
bool followsCallByName(const std::uint8_t* returnAddress, std::span<const std::uint8_t> code);

// In the next two, a stub by which modules call each other stands for the function that it leads to.
constexpr std::uint64_t kThroughPointer = 0;

// The function that the instruction before this return address calls. Nothing if it is no call.
std::optional<std::uint64_t> calledBefore(std::uint64_t returnAddress);

// The functions to which a function may jump, in place of a call at its end. `code` is a copy of that
// function, which lies at `start`. The list may also have addresses that mean nothing.
std::vector<std::uint64_t> tailCallsIn(std::span<const std::uint8_t> code, std::uint64_t start);

}  // namespace mpitap::collectors::processor
