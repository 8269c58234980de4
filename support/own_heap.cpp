#include "support/own_heap.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory_resource>
#include <mutex>
#include <new>

#include "support/thread_sanitizer.h"

namespace mpitap::support {
namespace {

class Pages : public std::pmr::memory_resource {
  // A page is aligned enough for every type, though the pools ask for a block's whole size.
  void* do_allocate(std::size_t size, std::size_t /*alignment*/) override {
    void* const pages = mapPages(size);
    return pages != nullptr ? pages : throw std::bad_alloc();
  }
  void do_deallocate(void* pages, std::size_t size, std::size_t /*alignment*/) override {
    hasThreadSanitizer() ? munmap(pages, size) : syscall(SYS_munmap, pages, size);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

struct Heap {
  Pages pages;
  std::pmr::unsynchronized_pool_resource pools{{.largest_required_pool_block = 32 << 10}, &pages};
};

// It lies just before each block.
struct Header {
  std::size_t size;      // with the header and the padding before it
  std::uint32_t offset;  // of the block in that
  std::uint32_t generation;
};

constinit std::mutex mutex;
constinit Heap* heap = nullptr;  // never destroyed: MPI calls come from static destructors too
constinit std::uint32_t generation = 0;

// If another thread was changing the heap at the fork, the child leaves it as it is and begins a new one.
void recoverInChild() {
  if (mutex.try_lock()) return mutex.unlock();
  new (&mutex) std::mutex;
  heap = nullptr;
  ++generation;
}

std::pmr::memory_resource& pools() {
  alignas(Heap) static std::array<std::byte, sizeof(Heap)> place;
  if (heap != nullptr) return heap->pools;
  if (generation == 0) pthread_atfork(nullptr, nullptr, recoverInChild);
  heap = new (place.data()) Heap;
  return heap->pools;
}

}  // namespace

void* allocateOwn(std::size_t size, std::size_t alignment) {
  // Older C++ libraries align a pool's blocks only if the size is a multiple of the alignment.
  const std::size_t whole =
      (size + sizeof(Header) - 1) / sizeof(Header) * sizeof(Header) + std::max(alignment, sizeof(Header));
  if (whole < size) throw std::bad_alloc();
  const std::lock_guard lock(mutex);
  auto* const start = static_cast<std::byte*>(pools().allocate(whole, sizeof(Header)));
  const auto padding = -reinterpret_cast<std::uintptr_t>(start + sizeof(Header)) % alignment;
  new (start + padding) Header{whole, static_cast<std::uint32_t>(padding + sizeof(Header)), generation};
  return start + padding + sizeof(Header);
}

void releaseOwn(void* block) noexcept {
  if (block == nullptr) return;
  const Header header = static_cast<const Header*>(block)[-1];
  const std::lock_guard lock(mutex);
  if (header.generation == generation)
    heap->pools.deallocate(static_cast<std::byte*>(block) - header.offset, header.size, sizeof(Header));
}

std::byte* mapPages(std::size_t size) noexcept {
  if (hasThreadSanitizer()) {  // which must forget who used these addresses before
    void* const pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages != MAP_FAILED ? static_cast<std::byte*>(pages) : nullptr;
  }
  const long pages = syscall(SYS_mmap, nullptr, size, long{PROT_READ | PROT_WRITE},
                             long{MAP_PRIVATE | MAP_ANONYMOUS}, -1L, 0L);
  if (pages == -1) return nullptr;
  syscall(SYS_munlock, pages, size);
  return reinterpret_cast<std::byte*>(pages);  // NOLINT(*-no-int-to-ptr)
}

}  // namespace mpitap::support
