// Bytes that a long trace needs set aside: a temporary file that has no name, made when it is first needed.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

namespace mpitap::support {

// Threads may add and read at once. Both throw if the file fails.
class ScratchFile {
 public:
  // `purpose` begins the message of a failure. The first `inMemory` bytes need no file.
  explicit ScratchFile(const char* purpose, std::size_t inMemory = 0);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  // Returns where they are.
  std::uint64_t add(std::span<const std::uint8_t> bytes);
  void read(std::uint64_t offset, std::span<std::uint8_t> bytes) const;

 private:
  [[noreturn]] void fail(int error) const;

  const char* purpose_;
  std::size_t inMemory_;
  std::unique_ptr<std::uint8_t[]> memory_;
  std::atomic<std::uint64_t> size_ = 0;
  std::mutex opening_;
  int file_ = -1;
};

}  // namespace mpitap::support
