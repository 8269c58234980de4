// What an MPI function's name says about it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mpitap::writers {

enum class Role : std::uint8_t {
  PointToPoint,  // sends, receives, probes, and whatever starts or completes a request
  Barrier,
  OneToAll,
  AllToOne,
  AllToAll,
  OtherCollective,  // scans and neighbourhood collectives
  OneSided,
  FileData,
  FileMetadata,
  Other,
};

// A function's non-blocking, persistent and large-count forms have its role.
Role roleOf(std::string_view function);

// In lower case and without the prefix: "MPI_Send_init" is "send" and "init".
std::vector<std::string> wordsOf(std::string_view function);

}  // namespace mpitap::writers
