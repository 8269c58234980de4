// A rank's table of how long each action took.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string_view>

#include "support/outside_job/output_file.h"

namespace mpitap::replay {

class Timings {
 public:
  // Begins FOLDER/rank-N.tsv, over an earlier table but over nothing else.
  Timings(const std::filesystem::path& folder, int rank);

  void add(std::uint64_t place, std::string_view action, std::chrono::nanoseconds start,
           std::chrono::nanoseconds end);
  void close() { file_.close(); }

 private:
  support::OutputFile file_;
};

}  // namespace mpitap::replay
