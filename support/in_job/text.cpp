#include "support/in_job/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace mpitap::support {

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  // Not std::tolower, which follows the program's locale.
  for (char& letter : lower)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 'a' - 'A') : letter;
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<std::string> splitList(std::string_view list) {
  std::vector<std::string> words;
  while (!list.empty()) {
    const std::size_t end = std::min(list.find(','), list.size());
    const std::string_view word = trimmed(list.substr(0, end));
    if (!word.empty() && std::ranges::find(words, word) == words.end()) words.emplace_back(word);
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return words;
}

std::string joined(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) text.append(&word == words.data() ? "" : separator).append(word);
  return text;
}

std::optional<std::int64_t> parseDuration(std::string_view text) {
  constexpr double kCentury = 100 * 365 * 86'400e9;
  constexpr std::array<std::pair<std::string_view, double>, 8> kUnits{{{"ns", 1},
                                                                       {"us", 1e3},
                                                                       {"µs", 1e3},
                                                                       {"ms", 1e6},
                                                                       {"s", 1e9},
                                                                       {"m", 60e9},
                                                                       {"h", 3600e9},
                                                                       {"d", 86'400e9}}};
  std::string plain = lowerCase(trimmed(text));
  std::erase(plain, ' ');
  if (plain.starts_with('+')) plain.erase(0, 1);
  if (plain.find_first_of("smhd") == std::string::npos) plain += 's';
  double sum = 0;
  for (std::string_view rest = plain; !rest.empty();) {
    double number = 0;
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), number);
    rest = {end, rest.end()};
    const auto* const unit =
        std::ranges::find_if(kUnits, [&](const auto& known) { return rest.starts_with(known.first); });
    if (error != std::errc{} || !std::isfinite(number) || number < 0 || unit == kUnits.end())
      return std::nullopt;
    rest.remove_prefix(unit->first.size());
    sum += number * unit->second;
  }
  return sum <= kCentury ? std::optional(std::llround(sum)) : std::nullopt;
}

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string temporaryFolder() {
  const std::string folder = variable("TMPDIR");
  return folder.starts_with('/') ? folder : "/tmp";
}

}  // namespace mpitap::support
