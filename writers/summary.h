// What to tell the user after a conversion.
#pragma once

#include <algorithm>
#include <filesystem>
#include <span>
#include <string>

#include "support/in_job/escape.h"
#include "trace/job.h"

namespace mpitap::writers {

inline std::string summary(const trace::Job& job, const std::filesystem::path& output,
                           std::span<const trace::Problem> problems) {
  std::string wrote = "wrote " + support::shellWord(output.string());
  if (std::ranges::none_of(problems, &trace::Problem::incomplete)) return wrote;
  wrote += "; the trace is incomplete, see: mpitap check";
  for (const std::string& part : job.parts) wrote += ' ' + support::shellWord(part);
  return wrote;
}

}  // namespace mpitap::writers
