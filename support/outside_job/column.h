// A growing array of plain rows, for the loops that add millions of them. Unlike a vector's, its append is
// always inline and leaves the row for the caller to fill.
#pragma once

#include <cstddef>
#include <cstring>
#include <new>
#include <span>
#include <type_traits>

#include "support/outside_job/parcel.h"

namespace mpitap::support {

template <class Row>
requires std::is_trivially_copyable_v<Row>
class Column {
 public:
  // References and pointers hold until the next row is added.
  [[gnu::always_inline]] Row& append() { return *new (bytes_.extend(sizeof(Row))) Row; }
  void insert(std::size_t index, Row row) {
    append();
    std::memmove(begin() + index + 1, begin() + index, (size() - 1 - index) * sizeof(Row));
    (*this)[index] = row;
  }

  // For a loop that keeps the end in a register: it writes up to `rows` from the result on, and then says
  // where it stopped.
  Row* room(std::size_t rows) { return reinterpret_cast<Row*>(bytes_.room(rows * sizeof(Row))); }
  void endAt(Row* end) { bytes_.endAt(reinterpret_cast<std::byte*>(end)); }

  void clear() { bytes_.clear(); }
  void dropFront(std::size_t rows) { bytes_.dropFront(rows * sizeof(Row)); }

  Row* begin() const { return reinterpret_cast<Row*>(bytes_.bytes().data()); }
  Row* end() const { return reinterpret_cast<Row*>(bytes_.bytes().data() + bytes_.bytes().size()); }
  std::size_t size() const { return bytes_.bytes().size() / sizeof(Row); }
  bool empty() const { return bytes_.bytes().empty(); }
  Row& operator[](std::size_t index) const { return begin()[index]; }
  Row& back() const { return end()[-1]; }
  std::span<Row> from(std::size_t index) const { return {begin() + index, end()}; }

 private:
  Parcel bytes_;
};

}  // namespace mpitap::support
