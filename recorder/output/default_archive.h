// The OTF2 archive that a job writes unasked. `mpitap convert` can make it again, so it gives way to what the
// program writes after MPI_Finalize.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mpitap::recorder {

// Its methods belong inside slowPath().
class DefaultArchive {
 public:
  static bool liesIn(const std::string& folder);

  // Deletes it if it holds more than is free. Returns true in the one rank that has done so.
  bool deleteIfOver(std::uint64_t free, const std::string& folder);

 private:
  std::optional<std::uint64_t> bytes_;  // measured once, since it has two files for each thread of the job
};

}  // namespace mpitap::recorder
