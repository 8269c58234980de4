// The formats that a job writes at its end, and `mpitap convert` later.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace mpitap::recorder {

struct Format {
  const char* name;
  const char* output;  // its name in the trace's folder
};

inline constexpr std::array kFormats{
    Format{"otf2", "traces.otf2"}, Format{"paje", "trace.paje"},        Format{"ti", "ti"},
    Format{"dot", "dag.dot"},      Format{"perfetto", "trace.pftrace"}, Format{"sqlite", "trace.sqlite"}};

constexpr const char* kSummaryName = "summary.json";
// A program may write a file of that name too.
constexpr std::string_view kStartOfSummary = R"({"mpitap_summary")";

inline std::vector<std::string> formatNames() {
  std::vector<std::string> names;
  names.reserve(kFormats.size());
  for (const Format& format : kFormats) names.emplace_back(format.name);
  return names;
}

}  // namespace mpitap::recorder
