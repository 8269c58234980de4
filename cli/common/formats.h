// The formats that `convert` and `finish` write.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "replay/simgrid/export.h"
#include "trace/job.h"
#include "trace/samples/sampled_code.h"
#include "writers/dot/dot.h"
#include "writers/otf2/form.h"

namespace mpitap::cli {

struct FormatOptions {
  replay::TiOptions ti;
  trace::Selection selection;
  std::size_t mostDotCalls = writers::DotOptions().mostCalls;
  writers::Otf2Form otf2Form = writers::Otf2Form::Whole;
  const trace::SampledCode* samples = nullptr;  // if there are any to write
};

struct Converted {
  std::vector<trace::Problem> problems;
  std::vector<std::string> remarks = {};
};

struct Format {
  std::string name;
  std::string output;  // its name in the trace's folder
  Converted (*write)(const trace::Job&, const std::filesystem::path& output, const FormatOptions&);
};

Format formatNamed(const std::string& name);

// Lets this process hold a file open for each thread of a rank, and makes a file size limit a mere error.
void prepareToWrite();

}  // namespace mpitap::cli
