#include "replay/timings.h"

#include <fmt/format.h>

#include "support/outside_job/staging.h"

namespace mpitap::replay {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kHeader = "place\taction\tstart_s\ttime_s\n";

fs::path tablePath(const fs::path& folder, int rank) {
  fs::create_directories(folder);
  fs::path file = folder / fmt::format("rank-{}.tsv", rank);
  support::requireOursOrAbsent(file, kHeader, "--timings");
  return file;
}

}  // namespace

Timings::Timings(const fs::path& folder, int rank) : file_(tablePath(folder, rank)) { file_.write(kHeader); }

void Timings::add(std::uint64_t place, std::string_view action, std::chrono::nanoseconds start,
                  std::chrono::nanoseconds end) {
  constexpr std::int64_t kSecond = 1'000'000'000;
  const std::int64_t time = (end - start).count();
  fmt::memory_buffer line;  // on the stack, so that no allocation is timed
  fmt::format_to(fmt::appender(line), "{}\t{:.100}\t{}.{:09}\t{}.{:09}\n", place, action,
                 start.count() / kSecond, start.count() % kSecond, time / kSecond, time % kSecond);
  file_.write({line.data(), line.size()});
}

}  // namespace mpitap::replay
