#include "journal/write/tail_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <new>

#include "journal/write/append_file.h"
#include "support/in_job/system.h"

namespace mpitap::journal {
namespace {

// UCX patches the C library's mmap and mremap. Its mmap takes locks, which a signal handler must not, and its
// mremap drops the new address. So these go straight to the kernel.
std::byte* map(void* place, std::size_t size, long flags, long file) {
  const long mapped = syscall(SYS_mmap, place, size, long{PROT_READ | PROT_WRITE}, flags, file, 0L);
  if (mapped == -1) return nullptr;
  syscall(SYS_munlock, mapped, size);  // after the program's mlockall, it would count as the program's
  return reinterpret_cast<std::byte*>(mapped);  // NOLINT(*-no-int-to-ptr)
}

bool moveMapping(void* from, void* to, std::size_t size) {
  return syscall(SYS_mremap, from, size, size, long{MREMAP_MAYMOVE | MREMAP_FIXED}, to) != -1;
}

// Replaces whatever is at `place`, unless that is null.
std::byte* mapPrivate(void* place, std::size_t size) {
  std::byte* const mapped =
      map(place, size, MAP_PRIVATE | MAP_ANONYMOUS | (place != nullptr ? MAP_FIXED : 0), -1);
  if (mapped != nullptr) syscall(SYS_madvise, mapped, size, long{MADV_NOHUGEPAGE});
  return mapped;
}

// A store into a hole on a full disk would be SIGBUS, so the file has none.
std::error_code allocate(int file, std::size_t size) {
  if (const auto error = checkSizeLimit(size)) return error;
  int result = EINTR;
  while (result == EINTR) result = posix_fallocate(file, 0, static_cast<off_t>(size));
  return {result, std::generic_category()};
}

}  // namespace

TailMemory::TailMemory(std::size_t size, std::size_t mappable)
    : size_(size), mappable_(mappable), data_(mapPrivate(nullptr, size)) {
  if (data_ == nullptr) throw std::bad_alloc();
  listing_ = list(data_, mappable_);
}

TailMemory::~TailMemory() {
  listing_->size = 0;
  listing_->lost = false;
  listing_->data = nullptr;
  munmap(data_, size_);
}

TailMemory::Listing* TailMemory::list(std::byte* data, std::size_t size) {
  for (Listing* listing = listings; listing != nullptr; listing = listing->next) {
    std::byte* free = nullptr;
    if (!listing->data.compare_exchange_strong(free, data)) continue;
    listing->size = size;
    return listing;
  }
  auto* const added = new Listing{data, size, false, listings};
  while (!listings.compare_exchange_weak(added->next, added)) continue;
  return added;
}

bool TailMemory::repair(const void* address) noexcept {
  for (Listing* listing = listings; listing != nullptr; listing = listing->next) {
    std::byte* const data = listing->data;
    if (data == nullptr || address < data || address >= data + listing->size) continue;
    listing->lost = true;
    return mapPrivate(data, listing->size) != nullptr;
  }
  return false;
}

// A mapping straight onto the tail would remove it even if the file system then refused.
std::error_code TailMemory::mapInPlace(int file, std::size_t size) {
  std::byte* const elsewhere = map(nullptr, mappable_, MAP_SHARED, file);
  if (elsewhere == nullptr) return support::lastError();
  if (moveMapping(elsewhere, data_, mappable_)) return {};
  const auto error = support::lastError();
  munmap(elsewhere, mappable_);
  const bool removed = msync(data_, mappable_, MS_ASYNC) != 0;
  if (removed && mapPrivate(data_, mappable_) != nullptr)
    listing_->lost = pread(file, data_, size, 0) != static_cast<ssize_t>(size);
  return error;
}

TailMemory::Failure TailMemory::moveInto(const std::string& path, std::size_t size) {
  OwnDescriptor file;
  if (const auto error = file.open(path, O_RDWR | O_CREAT | O_EXCL)) return {error};
  Failure failure{writeAt(file.number(), {data_, size}, 0)};  // which leaves no hole
  if (!failure.error) {
    failure.error = mapInPlace(file.number(), size);
    failure.refusedMapping = static_cast<bool>(failure.error);
  }
  if (failure.error) unlink(path.c_str());
  return failure;
}

std::error_code TailMemory::extend(const std::string& path, std::size_t size) {
  OwnDescriptor file;
  const auto error = file.open(path, O_RDWR | O_NONBLOCK);
  return error ? error : allocate(file.number(), size);
}

}  // namespace mpitap::journal
