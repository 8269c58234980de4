// How much room and time the output at a job's end may take. What does not fit is left to `mpitap convert`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>

#include "trace/job.h"

namespace mpitap::finalize {

struct TooLarge : std::runtime_error {
  explicit TooLarge(const std::string& why = "too large to wait for") : std::runtime_error(why) {}
};

// Of a file, or of all files in a folder.
std::uint64_t bytesAt(const std::filesystem::path& path);

class OutputBudget {
 public:
  // These bound the archive of a user who has named no format.
  struct Defaults {
    std::uint64_t maxSize;  // for each rank
    std::uint64_t maxTotal;
    std::uint64_t elapsedSeconds;
  };

  // Looks at the room that the trace's folder has now.
  OutputBudget(const trace::Job& job, const std::optional<Defaults>& defaults);

  // These throw TooLarge. The first comes before an archive is written, and goes by the journals' sizes.
  void requireArchiveMayFit(std::uint64_t bytesOfSamples) const;
  void requireFits(std::uint64_t bytes) const;

 private:
  void limitTo(std::uint64_t bytes, std::string why);

  const trace::Job& job_;
  std::uint64_t most_ = UINT64_MAX;
  std::string why_;
  std::uint64_t mostOfRank_ = UINT64_MAX;  // for the time that it takes
};

}  // namespace mpitap::finalize
