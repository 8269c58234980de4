// Bytes that are added in place, and change hands without a copy.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <span>
#include <string_view>
#include <utility>

namespace mpitap::support {

class Parcel {
 public:
  Parcel() = default;
  Parcel(Parcel&& other) noexcept { swap(other); }
  Parcel& operator=(Parcel&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Parcel() { std::free(begin_); }

  // Where the next bytes go, with room for so many.
  [[gnu::always_inline]] std::byte* room(std::size_t bytes) {
    if (static_cast<std::size_t>(limit_ - end_) < bytes) [[unlikely]]
      grow(bytes);
    return end_;
  }
  // Adds bytes that the caller fills, or has filled.
  [[gnu::always_inline]] std::byte* extend(std::size_t bytes) {
    std::byte* const added = room(bytes);
    end_ += bytes;
    return added;
  }
  void append(std::string_view text) { text.copy(reinterpret_cast<char*>(extend(text.size())), text.size()); }
  void endAt(std::byte* end) { end_ = end; }
  void clear() { end_ = begin_; }
  // Also gives back room that has gone unused.
  void dropFront(std::size_t bytes);
  [[gnu::always_inline]] std::span<std::byte> bytes() const { return {begin_, end_}; }

 private:
  void grow(std::size_t bytes);
  void setRoom(std::size_t room);
  void swap(Parcel& other) noexcept {
    std::swap(begin_, other.begin_);
    std::swap(end_, other.end_);
    std::swap(limit_, other.limit_);
  }

  std::byte* begin_ = nullptr;
  std::byte* end_ = nullptr;
  std::byte* limit_ = nullptr;
};

}  // namespace mpitap::support
