#include "replay/simgrid/units.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>
#include <stdexcept>

#include "support/in_job/text.h"

namespace mpitap::replay {
namespace {

using support::lowerCase;

struct Unit {
  std::string_view name;
  double size;
};

constexpr std::array<Unit, 7> kTimes{
    {{"ps", 1e-12}, {"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"μs", 1e-6}, {"ms", 1e-3}, {"s", 1}}};
// Only here does the letter case matter.
constexpr std::array<Unit, 6> kRates{
    {{"Bps", 1}, {"B/s", 1}, {"bps", 0.125}, {"b/s", 0.125}, {"bit/s", 0.125}, {"BPS", 1}}};
constexpr std::array<Unit, 5> kSpeeds{{{"flop/s", 1}, {"flops", 1}, {"flop", 1}, {"f", 1}, {"", 1}}};
// clang-format off
constexpr std::array<Unit, 9> kPrefixes{{
    {"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}, {"t", 1e12},
    {"ki", 0x1p10}, {"mi", 0x1p20}, {"gi", 0x1p30}, {"ti", 0x1p40}}};
// clang-format on

// By Dimension.
constexpr std::array<std::string_view, 4> kExamples{"a time such as 2us",
                                                    "a bandwidth such as 10GBps or 100Gbps",
                                                    "a speed such as 2.5Gf", "a factor such as 0.5"};

std::optional<double> lookUp(std::span<const Unit> units, std::string_view name) {
  const auto found = std::ranges::find(units, name, &Unit::name);
  return found == units.end() ? std::nullopt : std::optional(found->size);
}

std::optional<double> prefixed(std::span<const Unit> units, std::string_view name) {
  for (const Unit& unit : units) {
    if (!name.ends_with(unit.name)) continue;
    const auto prefix = lookUp(kPrefixes, lowerCase(name.substr(0, name.size() - unit.name.size())));
    if (prefix) return *prefix * unit.size;
  }
  return std::nullopt;
}

std::optional<double> sizeOf(std::string_view unit, Dimension dimension) {
  switch (dimension) {
    case Dimension::Time: return lookUp(kTimes, lowerCase(unit));
    case Dimension::Bandwidth: return prefixed(kRates, unit);
    case Dimension::Speed: return prefixed(kSpeeds, lowerCase(unit));
    case Dimension::Factor: break;
  }
  return unit.empty() || lowerCase(unit) == "x" ? std::optional(1.0) : std::nullopt;
}

// `units` rise in size.
std::string withUnit(double value, std::span<const Unit> units) {
  const Unit* best = units.data();
  for (const Unit& unit : units) best = value >= 0.9995 * unit.size ? &unit : best;
  return fmt::format("{:.3g}{}", value / best->size, best->name);
}

}  // namespace

double parseQuantity(std::string_view option, std::string_view text, Dimension dimension,
                     std::optional<double> base) {
  std::string bare(text);
  std::erase_if(bare, absl::ascii_isspace);
  double number = 0;
  const auto [end, error] = std::from_chars(bare.data(), bare.data() + bare.size(), number);
  const std::string_view unit(end);
  const std::optional<double> size = base && lowerCase(unit) == "x" ? base : sizeOf(unit, dimension);
  const bool zeroFits = dimension == Dimension::Time || dimension == Dimension::Factor;
  if (error == std::errc() && number == 0 && unit.empty() && zeroFits) return 0;
  if (error == std::errc() && size && std::isfinite(number * *size) &&
      (number > 0 || (number == 0 && zeroFits))) {
    return number * *size;
  }
  throw std::runtime_error(fmt::format("{} is {:?}, but takes {}{}", option, text,
                                       kExamples[static_cast<std::size_t>(dimension)],
                                       base ? ", or a factor such as 0.5x" : ""));
}

double parseSpeed(const std::optional<std::string>& text) {
  return parseQuantity("--speed", text.value_or("1Gf"), Dimension::Speed);
}

std::string timeText(double seconds) {
  constexpr std::array<Unit, 4> kShown{{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}}};
  return withUnit(seconds, kShown);
}

std::string bandwidthText(double bytesPerSecond) {
  constexpr std::array<Unit, 5> kShown{
      {{"Bps", 1}, {"kBps", 1e3}, {"MBps", 1e6}, {"GBps", 1e9}, {"TBps", 1e12}}};
  return withUnit(bytesPerSecond, kShown);
}

}  // namespace mpitap::replay
