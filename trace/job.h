// A trace folder's journals as one job: who took part, and what the ids in its events mean.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "support/outside_job/workers.h"
#include "trace/events.h"

namespace mpitap::trace {

// The folder holds no journal that this version can read.
struct Unreadable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class Ending : std::uint8_t {
  Finalized,
  Exited,      // without MPI_Finalize
  Unfinished,  // died, or still running
  Missing,     // no readable journal
};

// How far the journal of an unfinished rank may be behind it. On a network file system the folder has copies
// of the tails, and lacks the last second unless the rank could make one as it died.
enum class Lag : std::uint8_t {
  None,
  StoodStill,  // all its threads had stood where they are shown for a second
  Moving,
};

// How a process was launched. Each is empty or 0 where the trace does not tell.
struct Launch {
  Time age = 0;            // when MPI had started
  int announcedSize = 0;   // by a launcher that its MPI did not hear
  std::vector<int> cores;  // that its threads may run on, sorted
  int hostCores = 0;       // that it could have been bound to
  std::uint64_t localTcpBytes = 0;
  std::uint64_t bytesWithGaps = 0;     // that it handed to MPI in datatypes that are not contiguous
  std::vector<std::string> libraries;  // only rank 0 has these and the settings
  std::vector<std::string> settings;
  bool isFromStart = false;  // all this is as it was when MPI had started, since the process did not finalize
};

struct Process {
  Ending ending = Ending::Missing;
  std::string host;
  int pid = 0;
  std::vector<std::string> command;
  std::string mpiVersion;
  std::vector<LocationId> locations;    // never empty: a missing rank has one without events
  std::vector<std::uint32_t> counters;  // for each value in its events, an index into Job::counters
  Lag lag = Lag::None;
  // Location::thread, and the kernel's id of a thread that had it.
  std::vector<std::pair<std::uint32_t, int>> systemThreads;
  Time callCost = 0;  // of recording one call; 0 if it was not measured
  Launch launch;

  bool endedEarly() const { return ending == Ending::Exited || ending == Ending::Unfinished; }
};

struct Location {
  Rank rank;
  std::uint32_t thread;        // 0 is the rank's first
  std::uint64_t journalBytes;  // roughly, once they are unpacked
};

// Empty or 0 where unknown.
struct Frame {
  std::string module;
  std::string symbol;  // demangled
  std::string file;
  int line = 0;
  std::uint64_t address = 0;  // the return address, as the module's file counts it
  std::uint64_t entry = 0;    // where its function begins, if that has no symbol

  // A Python frame's module is its source file, and its address the instruction's offset in its function.
  bool isInScript() const { return !file.empty() && module == file; }

  static auto fields(auto& f) { return std::tie(f.module, f.symbol, f.file, f.line, f.address, f.entry); }
};

// A function called through one path.
struct Site {
  std::uint32_t function;             // into Job::functions
  std::vector<std::uint32_t> frames;  // into Job::frames, innermost first; none with --stack 0

  static auto fields(auto& s) { return std::tie(s.function, s.frames); }
};

constexpr const char* kUnknownFunction = "unknown";  // of the sites whose definitions are lost

using Group = std::vector<Rank>;  // may hold kForeignRank

// A job may make millions, so the few names are kept apart.
struct Communicator {
  std::optional<CommunicatorId> parent;
  std::uint32_t group;                      // into Job::groups
  std::optional<std::uint32_t> otherGroup;  // of an intercommunicator
  std::uint64_t identity = 0;               // the same in every rank
};

constexpr CommunicatorId kWorld = 0;

// Ranks in the communicator, or kNobody.
struct Neighbours {
  std::vector<std::int32_t> sources;
  std::vector<std::int32_t> destinations;
};

struct Window {
  std::string name;
  CommunicatorId communicator;
  std::uint64_t identity = 0;
};

// One opening of a file.
struct File {
  std::string path;
  CommunicatorId communicator;
  bool readable;
  bool writable;
  std::uint64_t identity = 0;
};

// Something that the trace lacks or only approximates, in words for the user.
struct Problem {
  std::string text;
  bool incomplete;  // false: a remark on a trace that is whole

  static auto fields(auto& p) { return std::tie(p.text, p.incomplete); }
};

// What alignment adds to one clock's times.
struct ClockCorrection {
  double offset = 0;        // nanoseconds, at the start of the job's earliest clock
  double drift = 0;         // nanoseconds for each nanosecond since
  double uncertainty = -1;  // nanoseconds; negative if nothing bounds this clock on both sides
  bool keepsOrder = false;  // it is known that no message to this clock arrives before it was sent
};

struct OpenOptions {
  bool symbols = true;           // look up frames, and store what was found in the folder
  bool alignClocks = true;       // by the job's messages and collectives; if not, by the hosts' wall clocks
  std::optional<Rank> onlyRank;  // read no other rank's journal: ids then hold for this Job alone
  std::size_t threads = 0;       // that passes over the whole job may use; 0 for all cores
  // Further folders with ranks of the same job. What is worked out is stored in the first.
  std::vector<std::string> otherParts = {};
  // Read no calls: all between MPI's start and end is a gap, of which only the samples tell.
  bool outline = false;
};

class Job {
 public:
  // Takes a snapshot, if the job still runs. Throws Unreadable.
  explicit Job(const std::filesystem::path& traceFolder, const OpenOptions& options = {});
  // Shares the journals out among processes, which all call this. Each reads only its own, and need see no
  // others. They learn each other's definitions, so ids and times are the same in all.
  Job(const std::filesystem::path& traceFolder, const OpenOptions& options, support::WorkerGroup& group);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  std::filesystem::path folder;
  std::vector<std::string> parts;  // that folder, and any others
  std::size_t threads;
  bool isOutline;
  std::vector<Process> processes;  // by rank
  std::vector<Location> locations;
  std::vector<std::string> functions;  // "MPI_Send"
  std::vector<Frame> frames;
  std::vector<Site> sites;
  std::vector<Group> groups;
  std::vector<Communicator> communicators;                  // a parent comes before its children
  std::map<CommunicatorId, std::string> communicatorNames;  // of those that have one
  std::vector<Window> windows;
  std::vector<File> files;
  std::vector<std::string> phases;
  std::vector<std::string> counters;   // that were read at calls
  std::vector<std::string> notCounts;  // those that turned out to be readings, and are left out
  std::vector<Problem> problems;       // those known without reading events

  Rank ranks() const { return static_cast<Rank>(processes.size()); }
  const std::string& functionOf(SiteId site) const { return functions[sites[site].function]; }
  std::string nameOf(CommunicatorId id) const;  // empty if the program gave none
  bool hasJournal(Rank rank) const { return journals_[rank] != 0; }
  std::uint64_t journalBytes() const;  // of all locations
  std::uint64_t journalBytesOf(Rank rank) const;
  bool isLocal(Rank rank) const;  // whether this process is the one to read the rank
  std::string journalFolderOf(Rank rank) const;
  support::WorkerGroup& processGroup() const { return processGroup_; }
  // The one that an object is, or was made on.
  CommunicatorId communicatorOf(ObjectKind kind, std::uint32_t id) const;
  // Null unless the rank made a neighbourhood collective on the communicator.
  const Neighbours* neighbours(CommunicatorId communicator, Rank rank) const;
  std::int64_t origin() const;  // time 0, in nanoseconds since 1970
  Time lifetime() const;        // from then until the last that is known without reading calls
  const std::vector<ClockCorrection>& clocks() const;
  // For how long the job waited for its output; 0 if that is not known.
  Time lengthOfEnd() const;
  // Whether the definitions tell of calls without events: a pause, a limit, a failure or a missing rank.
  bool hasGaps() const;
  // Whether calls are missing anywhere but between a thread's marks of where it was not recording.
  bool hasUnmarkedGaps() const;
  // Journal bytes that all streams have read so far. Any thread may ask.
  std::uint64_t bytesRead() const;

  struct Sources;  // what streams need to read the journals
  const Sources& sources() const { return *sources_; }
  Sources& sources() { return *sources_; }

 private:
  std::unique_ptr<Sources> sources_;
  support::WorkerGroup& processGroup_;
  std::vector<std::uint8_t> journals_;  // by rank, whether it has one
};

}  // namespace mpitap::trace
