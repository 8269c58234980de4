#include "support/outside_job/parcel.h"

#include <algorithm>
#include <new>

namespace mpitap::support {

void Parcel::setRoom(std::size_t room) {
  const std::size_t used = end_ - begin_;
  auto* const moved = static_cast<std::byte*>(std::realloc(begin_, room));
  if (moved == nullptr) throw std::bad_alloc();
  begin_ = moved;
  end_ = moved + used;
  limit_ = moved + room;
}

void Parcel::grow(std::size_t bytes) {
  const std::size_t used = end_ - begin_;
  setRoom(std::max(used + bytes, 2 * used));
}

void Parcel::dropFront(std::size_t bytes) {
  constexpr std::size_t kAlwaysKept = 4096;
  const std::size_t used = end_ - begin_;
  end_ = std::copy(begin_ + bytes, end_, begin_);
  if (static_cast<std::size_t>(limit_ - begin_) > 8 * used + kAlwaysKept) setRoom(used + 1);
}

}  // namespace mpitap::support
