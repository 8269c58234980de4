// The memory of a thread's tail: private at first, then a mapped file at the same address. It stays
// writable whatever the file system does.
#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <system_error>

namespace mpitap::journal {

class TailMemory {
 public:
  struct Failure {
    std::error_code error;
    bool refusedMapping = false;  // the file itself could be written
  };

  // Only the first `mappable` bytes ever lie in a file. Throws std::bad_alloc.
  TailMemory(std::size_t size, std::size_t mappable);
  TailMemory(const TailMemory&) = delete;
  TailMemory& operator=(const TailMemory&) = delete;
  ~TailMemory();

  std::byte* data() const { return data_; }

  // Moves the first `size` bytes into a new file. After a failure they are where they were, and there is no
  // file.
  Failure moveInto(const std::string& path, std::size_t size);
  // Makes the file at least this long.
  static std::error_code extend(const std::string& path, std::size_t size);

  // Whether the file failed under the mapping. The memory is private again, and what it held is gone.
  bool isLost() const { return listing_->lost; }

  // For a handler of SIGBUS. If the address lies in a tail, makes the access work and returns true.
  static bool repair(const void* address) noexcept;

 private:
  // Never freed, so that a signal handler can walk the list.
  struct Listing {
    std::atomic<std::byte*> data;  // null while it is free
    std::atomic<std::size_t> size;
    std::atomic<bool> lost;
    Listing* next;
  };

  static Listing* list(std::byte* data, std::size_t size);
  std::error_code mapInPlace(int file, std::size_t size);

  static inline std::atomic<Listing*> listings = nullptr;

  std::size_t size_;
  std::size_t mappable_;
  std::byte* data_;
  Listing* listing_;
};

}  // namespace mpitap::journal
