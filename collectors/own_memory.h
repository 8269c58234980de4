// Reads this process's memory through the kernel, so that a bad address is an error and not a fault.
// The functions are async-signal-safe, and keep errno.
#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace mpitap::collectors {

// Returns the bytes read: fewer at an unmapped page, and 0 on failure.
std::size_t readOwnMemory(std::uintptr_t address, std::span<std::byte> into);

// Zero where it cannot be read.
template <class Value>
Value copyOf(std::uintptr_t address) {
  Value value{};
  readOwnMemory(address, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

// Reads up to 1,024 pieces, one after the other, in one system call. It stops at the first unmapped page.
std::size_t gatherOwnMemory(std::span<const iovec> pieces, std::span<std::byte> into);

}  // namespace mpitap::collectors
