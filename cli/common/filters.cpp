#include "cli/common/filters.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "support/in_job/text.h"

namespace mpitap::cli {
namespace {

std::optional<trace::Time> parseTime(const char* option, const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  if (const auto time = support::parseDuration(*text)) return time;
  throw std::invalid_argument(
      fmt::format("{} '{}' is not a time; write one such as 1.5s, 20ms or 2m30s", option, *text));
}

}  // namespace

std::vector<bool> parseRanks(const std::optional<std::string>& list, trace::Rank ranks) {
  std::vector<bool> named(ranks, !list);
  if (!list) return named;
  for (const absl::string_view item : absl::StrSplit(*list, ',')) {
    const std::vector<std::string> ends = absl::StrSplit(item, absl::MaxSplits('-', 1));
    trace::Rank first = 0;
    trace::Rank last = 0;
    if (!absl::SimpleAtoi(ends.front(), &first) || !absl::SimpleAtoi(ends.back(), &last) || first > last)
      throw std::invalid_argument(
          fmt::format("--ranks '{}' is not a list of ranks; write one such as 0-3,7", *list));
    if (last >= ranks)
      throw std::invalid_argument(
          fmt::format("--ranks names rank {}, but the job's ranks are 0-{}", last, ranks - 1));
    std::fill(named.begin() + first, named.begin() + last + 1, true);
  }
  return named;
}

TimeFilter parseTimes(const std::optional<std::string>& from, const std::optional<std::string>& until) {
  const TimeFilter filter{parseTime("--from", from), parseTime("--until", until)};
  if (filter.until && *filter.until <= filter.from.value_or(0))
    throw std::invalid_argument("--until must be later than --from, which is 0 unless given");
  return filter;
}

}  // namespace mpitap::cli
