// A heap for mpitap's code inside the job, apart from the program's. So a program that has broken its heap,
// or that exits while malloc is locked, cannot hold mpitap up. And the C library gives no thread an arena,
// which takes 64 MB of address space, on mpitap's account.
#pragma once

#include <cstddef>

namespace mpitap::support {

// These two are not for signal handlers. The first throws std::bad_alloc.
void* allocateOwn(std::size_t size, std::size_t alignment);
void releaseOwn(void* block) noexcept;

// Fresh pages, or null. They come straight from the kernel, since MPIs have hooks on mmap, and they do not
// count as the program's locked memory after its mlockall.
std::byte* mapPages(std::size_t size) noexcept;

}  // namespace mpitap::support
