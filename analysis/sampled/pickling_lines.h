// Which lines of a script may call mpi4py's lower-case methods. Those pickle, and the upper-case ones do not.
#pragma once

#include <set>
#include <string>
#include <utility>

#include "trace/job.h"

namespace mpitap::analysis {

class PicklingLines {
 public:
  explicit PicklingLines(const trace::Job& job);

  // All frames outside scripts count as one line.
  bool has(const trace::Frame& frame) const;

 private:
  std::set<std::pair<std::string, int>> lines_;
};

}  // namespace mpitap::analysis
