// In the preloaded library and in each back end, C++ allocates from a heap of its own. These operators are
// not exported, so the program keeps its own. The C++ library makes the other forms out of them.
#include <new>

#include "support/in_job/own_heap.h"

using mpitap::support::allocateOwn;
using mpitap::support::releaseOwn;

void* operator new(std::size_t size) { return allocateOwn(size, __STDCPP_DEFAULT_NEW_ALIGNMENT__); }

void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocateOwn(size, static_cast<std::size_t>(alignment));
}

void operator delete(void* block) noexcept { releaseOwn(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { releaseOwn(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { releaseOwn(block); }
