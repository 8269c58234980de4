#include "analysis/sampled/pickling_lines.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "model/functions.h"

namespace mpitap::analysis {
namespace {

std::pair<std::string, int> scriptLineOf(const trace::Frame& frame) {
  return frame.isInScript() ? std::pair(frame.file, frame.line) : std::pair(std::string(), 0);
}

}  // namespace

// Only its sender knows a pickle's size. So a receiver asks for that, and a collective either broadcasts it
// or takes a size for each rank. Reductions of objects are made of such messages.
PicklingLines::PicklingLines(const trace::Job& job) {
  const bool asksForSizes = std::ranges::any_of(
      job.functions, [](const std::string& function) { return function.starts_with("MPI_Get_count"); });
  for (const trace::Site& site : job.sites) {
    const std::string& function = job.functions[site.function];
    const auto isLike = [&](const char* part) { return absl::StrContains(function, part); };
    const bool isMessage =
        model::functionInfo(function).family == model::Family::PointToPoint && !isLike("Sendrecv");
    if ((isMessage && asksForSizes) || isLike("Bcast") || isLike("atherv") || isLike("Scatterv") ||
        isLike("lltoallv"))
      lines_.insert(scriptLineOf(site.frames.empty() ? trace::Frame() : job.frames[site.frames.front()]));
  }
}

bool PicklingLines::has(const trace::Frame& frame) const { return lines_.contains(scriptLineOf(frame)); }

}  // namespace mpitap::analysis
