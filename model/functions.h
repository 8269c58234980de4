// What each MPI function is, for those who have only its name.
#pragma once

#include <cstdint>
#include <string_view>

namespace mpitap::model {

// In a report, the one name of all the local calls that mpi4py makes for its own purposes.
constexpr std::string_view kMpi4pyHelpers = "mpi4py's own calls";

enum class Family : std::uint8_t {
  Other,
  PointToPoint,  // sends, receives, probes, and whatever starts or completes a request
  Barrier,
  OneToAll,
  AllToOne,
  AllToAll,
  OtherCollective,  // scans and neighbourhood collectives
  OneSided,
  FileData,
  FileMetadata,
};

enum class Role : std::uint8_t {
  Other,
  Start,  // of MPI, or of a session
  End,
  Poll,   // returns at once, and says whether something has happened
  Probe,  // blocks until a message comes
};

// Which of its requests a wait, a test or MPI_Request_get_status needs. It is a wait unless its role is Poll.
enum class Completion : std::uint8_t { None, One, All, Any, Some, Free };

// Which persistent requests it starts.
enum class Starts : std::uint8_t { None, One, All };

struct FunctionInfo {
  Family family = Family::Other;
  Role role = Role::Other;
  Completion completion = Completion::None;
  Starts starts = Starts::None;
  bool probes = false;  // blocking or not, matched or not
  bool cancels = false;
  bool duplicates = false;       // a communicator
  bool blockingReceive = false;  // MPI_Recv: it only receives, and by envelope
  bool session = false;          // its Start or End is a session's, of which a process may have many
  bool makesOrFrees = false;     // a communicator or a window
  bool listed = true;            // false in the neutral row
};

// Large-count and MPIX_ forms share their function's row. Any other name gets the neutral row.
const FunctionInfo& functionInfo(std::string_view name);

// Whether it only asks about or changes something in its own process, and so neither communicates nor waits.
bool isLocal(std::string_view name);

// Whether it reads or writes a file with no other rank taking part.
bool isIndependentIo(std::string_view name);

}  // namespace mpitap::model
