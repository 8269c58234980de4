// The options that `report` and `diff` share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/report.h"
#include "analysis/table.h"
#include "cli/verb.h"

namespace mpitap::cli {

struct ReportOptions {
  // A verb's own options, followed by these.
  std::vector<Option> after(std::vector<Option> own);

  // Both throw if an option's value is wrong.
  analysis::Report analyse(const trace::Job& job, bool withTimeline) const;
  analysis::TextStyle style() const;

  bool json = false;
  std::optional<std::int64_t> top;
  std::optional<std::string> ranks;
  std::optional<std::string> from;
  std::optional<std::string> until;
  std::vector<std::string> skip;
};

}  // namespace mpitap::cli
