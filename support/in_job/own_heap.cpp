#include "support/in_job/own_heap.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

#include "support/in_job/thread_sanitizer.h"

// Not std::pmr's pools: GCC's crash when they cannot get memory for their own lists.
namespace mpitap::support {
namespace {

// A piece holds a block, its header, and padding. The size of a small piece is a power of two, and a freed
// one waits for the next of its size. A larger piece has pages of its own.
constexpr std::size_t kLargestSmall = 32 << 10;
constexpr std::size_t kChunk = 128 << 10;  // from which small pieces are cut

struct Header {
  enum class Source : std::uint32_t { Small, Pages, Malloc };

  std::size_t size;      // of the piece
  std::uint32_t offset;  // of the block in it
  Source source;
};

struct FreePiece {
  FreePiece* next;
};

struct SmallPieces {
  std::mutex mutex;
  std::array<FreePiece*, std::bit_width(kLargestSmall) + 1> free{};  // by the bits of their size
  std::byte* unused = nullptr;                                       // of the newest chunk
  std::size_t unusedSize = 0;
};

constinit SmallPieces smallPieces;

// If another thread was changing the lists at the fork, the child begins new ones.
void recoverInChild() {
  if (smallPieces.mutex.try_lock()) return smallPieces.mutex.unlock();
  new (&smallPieces) SmallPieces;
}

// Null if there is no memory.
std::byte* takeSmall(std::size_t size) {
  static constinit bool watchesForks = false;
  const std::lock_guard lock(smallPieces.mutex);
  if (FreePiece*& first = smallPieces.free[std::bit_width(size)]; first != nullptr)
    return reinterpret_cast<std::byte*>(std::exchange(first, first->next));
  if (!std::exchange(watchesForks, true)) pthread_atfork(nullptr, nullptr, recoverInChild);
  if (smallPieces.unusedSize < size) {
    std::byte* const chunk = mapPages(kChunk);
    if (chunk == nullptr) return nullptr;
    smallPieces.unused = chunk;
    smallPieces.unusedSize = kChunk;
  }
  smallPieces.unusedSize -= size;
  return std::exchange(smallPieces.unused, smallPieces.unused + size);
}

void releaseSmall(std::byte* piece, std::size_t size) {
  const std::lock_guard lock(smallPieces.mutex);
  FreePiece*& first = smallPieces.free[std::bit_width(size)];
  first = new (piece) FreePiece{first};
}

}  // namespace

void* allocateOwn(std::size_t size, std::size_t alignment) {
  Header header{.size = size + std::max(alignment, sizeof(Header))};
  if (header.size < size) throw std::bad_alloc();
  header.source = header.size <= kLargestSmall ? Header::Source::Small : Header::Source::Pages;
  if (header.source == Header::Source::Small) header.size = std::bit_ceil(header.size);
  std::byte* piece = header.source == Header::Source::Small ? takeSmall(header.size) : mapPages(header.size);
  if (piece == nullptr) {  // at the limit of the address space, the program's heap may still have some room
    header.source = Header::Source::Malloc;
    piece = static_cast<std::byte*>(std::malloc(header.size));
    if (piece == nullptr) throw std::bad_alloc();
  }
  const std::size_t padding = -reinterpret_cast<std::uintptr_t>(piece + sizeof header) % alignment;
  header.offset = static_cast<std::uint32_t>(padding + sizeof header);
  new (piece + padding) Header(header);
  return piece + header.offset;
}

void releaseOwn(void* block) noexcept {
  if (block == nullptr) return;
  const Header header = static_cast<const Header*>(block)[-1];
  std::byte* const piece = static_cast<std::byte*>(block) - header.offset;
  if (header.source == Header::Source::Small) return releaseSmall(piece, header.size);
  if (header.source == Header::Source::Malloc) return std::free(piece);
  hasThreadSanitizer() ? munmap(piece, header.size) : syscall(SYS_munmap, piece, header.size);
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
