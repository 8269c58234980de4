#include "writers/colors.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "writers/roles.h"

namespace mpitap::writers {
namespace {

struct Entry {
  std::string_view state;
  Color color;
};

constexpr std::array kEntries{
#include "colors.inc"
};
constexpr Color kGrey{0.5, 0.5, 0.5};

bool spells(std::string_view run, std::string_view entry) {
  // Immediate, synchronous, buffered, ready, partitioned and matched: MPI_Issend, MPI_Imrecv.
  constexpr std::string_view kPrefixLetters = "isbrpm";
  constexpr std::size_t kLongestPrefix = 2;
  if (!run.ends_with(entry)) return false;
  run.remove_suffix(entry.size());
  return run.size() <= kLongestPrefix && run.find_first_not_of(kPrefixLetters) == std::string_view::npos;
}

}  // namespace

std::string Color::hex() const {
  const auto byte = [](double part) { return std::lround(part * 255); };
  return fmt::format("#{:02x}{:02x}{:02x}", byte(red), byte(green), byte(blue));
}

Color colorOf(std::string_view state) {
  const std::vector<std::string> words = wordsOf(state);
  Color best = kGrey;
  std::size_t bestLength = 0;
  for (std::size_t first = 0; first < words.size(); ++first) {
    std::string run;
    for (std::size_t last = first; last < words.size(); ++last) {
      run += words[last];
      for (const Entry& entry : kEntries) {
        std::string letters(entry.state);
        std::erase(letters, '_');
        if (letters.size() <= bestLength || !spells(run, letters)) continue;
        best = entry.color;
        bestLength = letters.size();
      }
    }
  }
  return best;
}

}  // namespace mpitap::writers
