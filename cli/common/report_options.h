// The options that the subcommands which analyse a job share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/results.h"
#include "cli/common/subcommand.h"
#include "report/table.h"

namespace mpitap::cli {

struct ReportOptions {
  // A subcommand's own options, followed by these.
  std::vector<Option> after(std::vector<Option> own);
  // The same with only the filters, and with only those for printing.
  std::vector<Option> filtersAfter(std::vector<Option> own);
  std::vector<Option> printingAfter(std::vector<Option> own);

  // Both throw if an option's value is wrong.
  analysis::Results analyse(const trace::Job& job, bool forPage) const;
  report::TextStyle style() const;

  bool json = false;
  std::optional<std::int64_t> top;
  std::optional<std::string> ranks;
  std::optional<std::string> from;
  std::optional<std::string> until;
  std::optional<std::string> phase;
  std::vector<std::string> skip;
  std::vector<std::string> whatIf;
};

}  // namespace mpitap::cli
