// The numbers by which an OTF2 archive's events refer to its definitions.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <otf2/otf2.h>

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "trace/job.h"
#include "writers/otf2/form.h"
#include "writers/sampled_rows.h"

namespace mpitap::writers {

enum Otf2Attribute : OTF2_AttributeRef {
  kCallSite,
  kCallPath,
  kFoldedCalls,
  kUnfinished,
  kFileOffset,
  kThreadState
};

// An archive with samples has these strings first, after the empty one.
constexpr OTF2_StringRef stateRef(trace::ThreadState state) { return 1 + static_cast<OTF2_StringRef>(state); }
constexpr OTF2_StringRef kEndedState = 1 + journal::kThreadStates;

constexpr OTF2_RegionRef kProgramRegion = 0;  // around all of a location's events
constexpr OTF2_GroupRef kAllLocations = 0;
constexpr OTF2_GroupRef kSelfGroup = 1;

struct SiteRefs {
  OTF2_RegionRef region = OTF2_UNDEFINED_REGION;
  OTF2_SourceCodeLocationRef source = OTF2_UNDEFINED_SOURCE_CODE_LOCATION;
  OTF2_CallingContextRef context = OTF2_UNDEFINED_CALLING_CONTEXT;  // only of a path of several frames
};

// The archive's number for each id that events can hold.
struct EventRefs {
  std::vector<SiteRefs> sites;
  std::vector<std::uint32_t> phases, groups, communicators, windows, files;
};

struct ContextNode {
  OTF2_RegionRef region = OTF2_UNDEFINED_REGION;
  OTF2_SourceCodeLocationRef source = OTF2_UNDEFINED_SOURCE_CODE_LOCATION;
  OTF2_CallingContextRef parent = OTF2_UNDEFINED_CALLING_CONTEXT;

  bool operator==(const ContextNode&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const ContextNode& node) {  // NOLINT(*-identifier-naming)
    return Hash::combine(std::move(hash), node.region, node.source, node.parent);
  }
};

// What one rank needs to know of an archive with samples.
struct SampleRefs {
  // Undefined in an archive without samples. Adding a function's or phase's region gives its context right
  // below.
  OTF2_CallingContextRef program = OTF2_UNDEFINED_CALLING_CONTEXT;
  OTF2_CallingContextRef firstOwn = 0;  // the first that the archive has not used
  OTF2_InterruptGeneratorRef generator = 0;
  trace::Time period = 0;                      // 0 if the rank has no samples
  std::vector<OTF2_CallingContextRef> stacks;  // below the program, by the ids in the rank's samples file
  std::vector<std::pair<OTF2_CallingContextRef, ContextNode>> nodes;  // of those and their callers
  SampledRows rows;

  static auto fields(auto& r) {
    return std::tie(r.program, r.firstOwn, r.generator, r.period, r.stacks, r.nodes, r.rows);
  }
};

// Numbers a whole job.
class ArchiveRefs {
 public:
  struct Source {
    std::string file;
    int line;
    bool operator<(const Source& other) const {
      return std::tie(file, line) < std::tie(other.file, other.line);
    }
  };
  struct Routine {
    std::string name;
    std::string file;
  };

  // `ofCode` is null for an archive without samples.
  ArchiveRefs(const trace::Job& ofJob, const trace::SampledCode* ofCode);

  // It reads the rank's samples. Threads may ask for different ranks at once.
  SampleRefs sampleRefsOf(trace::Rank rank) const;

  const trace::Job& job;
  const trace::SampledCode* code;
  Otf2Form form = Otf2Form::Whole;
  EventRefs events;
  std::vector<Source> sources;
  std::vector<Routine> routines;                          // their regions follow those of the phases
  std::vector<ContextNode> contexts;                      // a parent comes before its children
  std::vector<trace::Time> periods;                       // by interrupt generator
  std::vector<std::vector<std::uint32_t>> metricClasses;  // the different lists of counters
  std::vector<OTF2_MetricRef> metricClassOfRank;

 private:
  OTF2_RegionRef firstRoutine() const;
  ContextNode placeOf(const trace::Frame& frame);
  OTF2_CallingContextRef contextOf(ContextNode place, OTF2_CallingContextRef parent);
  void numberSites();
  void numberSamples();
  void numberCommunicators();
  void numberMetricClasses();

  std::map<Source, OTF2_SourceCodeLocationRef> knownSources_;
  std::map<std::pair<std::string, std::string>, OTF2_RegionRef> knownRoutines_;
  absl::flat_hash_map<ContextNode, OTF2_CallingContextRef> knownContexts_;
  OTF2_CallingContextRef program_ = OTF2_UNDEFINED_CALLING_CONTEXT;
  std::vector<OTF2_CallingContextRef> stackContexts_;  // as SampledCode::stacks
};

// Made from rank and thread, so that a rank knows it without the others.
OTF2_LocationRef locationRef(const trace::Job& job, trace::LocationId id);
inline trace::Rank rankOfLocation(OTF2_LocationRef ref) { return static_cast<trace::Rank>(ref & UINT32_MAX); }

// The location of one of the further SampledRows, which follow the rank's other threads.
OTF2_LocationRef sampledLocationRef(const trace::Job& job, trace::Rank rank, std::uint32_t row);

// Whether no call creates it, as with MPI_COMM_WORLD and MPI_COMM_SELF.
bool isPredefined(const trace::Job& job, trace::CommunicatorId id);

// The job has an MPI_COMM_SELF for each rank, and the archive one for all.
bool isSelf(const trace::Job& job, trace::CommunicatorId id);

// Ranks in communicators. The archive's groups lack the processes of other jobs, which moves the members
// after them.
class MemberRefs {
 public:
  explicit MemberRefs(const trace::Job& job);

  std::uint32_t of(trace::CommunicatorId communicator, trace::Rank rank, std::int32_t asCalled) const {
    return hasForeign_[communicator] ? search(communicator, rank) : static_cast<std::uint32_t>(asCalled);
  }

 private:
  std::uint32_t search(trace::CommunicatorId communicator, trace::Rank rank) const;

  const trace::Job& job_;
  std::vector<bool> hasForeign_;  // by communicator
};

// All that it takes to write the events of a Job's ranks. The Job may be the whole, or of one rank.
struct EventContext {
  const trace::Job& job;
  const EventRefs& refs;           // by the Job's ids
  const trace::SampledCode* code;  // of the Job; null if there are no samples to write
  Otf2Form form = Otf2Form::Whole;
  MemberRefs members{job};
};

}  // namespace mpitap::writers
