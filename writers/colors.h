// The colour of a state, the same in every view.
#pragma once

#include <string>
#include <string_view>

namespace mpitap::writers {

// Each from 0 to 1.
struct Color {
  double red;
  double green;
  double blue;

  bool operator==(const Color&) const = default;
  std::string hex() const;  // "#ff8585"
};

// `state` is an MPI function's name, or "computing". The longest entry of colors.tsv that spells a run of
// the name's words wins, then the leftmost; letters such as the I of MPI_Iallgather may precede it.
// Grey if there is none.
Color colorOf(std::string_view state);

}  // namespace mpitap::writers
