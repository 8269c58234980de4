// The processes that share a conversion, each calling the same functions in the same order.
// This class is a team of one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <type_traits>

namespace mpitap::writers {

class Team {
 public:
  virtual ~Team() = default;

  virtual std::size_t size() const { return 1; }
  virtual std::size_t index() const { return 0; }
  bool leads() const { return index() == 0; }

  // If `work` throws in any member, this throws in all.
  virtual void together(const std::function<void()>& work) { work(); }
  // Leaves in every member the bitwise or of all members' bytes.
  virtual void merge(std::span<std::byte> /*bytes*/) {}

  // Gives every member the leader's string or vector.
  template <class Values>
  requires std::is_trivially_copyable_v<typename Values::value_type>
  void share(Values& values) {
    if (!leads()) values.clear();
    std::size_t count = values.size();
    merge(std::as_writable_bytes(std::span(&count, 1)));
    values.resize(count);
    const auto bytes = std::as_writable_bytes(std::span(values));
    if (!leads()) std::ranges::fill(bytes, std::byte{});
    merge(bytes);
  }
};

}  // namespace mpitap::writers
