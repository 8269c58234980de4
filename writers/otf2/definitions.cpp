#include "writers/otf2/definitions.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "model/functions.h"
#include "support/in_job/escape.h"
#include "trace/names.h"
#include "writers/otf2/archive.h"
#include "writers/otf2/own_contexts.h"

namespace mpitap::writers {
namespace {
using namespace trace;

constexpr std::uint64_t kTicksPerSecond = 1'000'000'000;
constexpr OTF2_SystemTreeNodeRef kMachine = 0;
constexpr OTF2_IoParadigmRef kMpiIo = 0;

// A string cannot span chunks, and all of the anchor's must share one.
std::string fitted(std::string_view text) {
  constexpr std::size_t kLongest = 12 << 10;
  return support::legible(text.substr(0, kLongest), "\n\t") + (text.size() > kLongest ? "..." : "");
}

std::string commandLine(const Process& process) {
  std::string line;
  for (const std::string& word : process.command)
    line += (line.empty() ? "" : " ") + support::shellWord(word);
  return line;
}

OTF2_RegionRole otf2RoleOf(std::string_view function) {
  using model::Family;
  switch (model::functionInfo(function).family) {
    case Family::PointToPoint: return OTF2_REGION_ROLE_POINT2POINT;
    case Family::Barrier: return OTF2_REGION_ROLE_BARRIER;
    case Family::OneToAll: return OTF2_REGION_ROLE_COLL_ONE2ALL;
    case Family::AllToOne: return OTF2_REGION_ROLE_COLL_ALL2ONE;
    case Family::AllToAll: return OTF2_REGION_ROLE_COLL_ALL2ALL;
    case Family::OtherCollective: return OTF2_REGION_ROLE_COLL_OTHER;
    case Family::OneSided: return OTF2_REGION_ROLE_RMA;
    case Family::FileData: return OTF2_REGION_ROLE_FILE_IO;
    case Family::FileMetadata: return OTF2_REGION_ROLE_FILE_IO_METADATA;
    case Family::Other: break;
  }
  return OTF2_REGION_ROLE_FUNCTION;
}

// Each definition is written after those that it refers to.
class Definitions {
 public:
  Definitions(const ArchiveRefs& refs, const Otf2Archive& archive, std::span<const RankSummary> written)
      : refs_(refs),
        job_(refs.job),
        written_(written),
        out_(OTF2_Archive_GetGlobalDefWriter(archive.get())) {}

  void write(std::span<const ContextNode> moreContexts) {
    writeClock();
    string("");
    if (refs_.code != nullptr) writeSampling();
    OTF2_GlobalDefWriter_WriteParadigm(out_, OTF2_PARADIGM_MPI, string("MPI"), OTF2_PARADIGM_CLASS_PROCESS);
    writeAttributes();
    writeProcesses();
    writeLocations();
    writeRegions();
    writeCallPaths(moreContexts);
    writeGroups();
    writeCommunicators();
    writeWindows();
    writeFiles();
    writeMetrics();
  }

 private:
  OTF2_StringRef string(const std::string& text) {
    const auto [known, isNew] = strings_.try_emplace(text, stringCount_);
    return isNew ? uniqueString(text) : known->second;
  }

  // For a text that is unlikely to come again, of which there may be millions.
  OTF2_StringRef uniqueString(const std::string& text) {
    OTF2_GlobalDefWriter_WriteString(out_, stringCount_, fitted(text).c_str());
    return stringCount_++;
  }

  void writeClock() {
    OTF2_TimeStamp first = OTF2_UNDEFINED_TIMESTAMP;
    OTF2_TimeStamp last = 0;
    const auto include = [&](const LocationSummary& location) {
      if (location.events == 0) return;
      first = std::min(first, location.first);
      last = std::max(last, location.last);
    };
    for (const RankSummary& rank : written_) {
      std::ranges::for_each(rank.locations, include);
      std::ranges::for_each(rank.sampled, include, &SampledLocation::summary);
    }
    first = std::min(first, last);
    OTF2_GlobalDefWriter_WriteClockProperties(out_, kTicksPerSecond, first, last - first,
                                              static_cast<std::uint64_t>(job_.origin()) + first);
  }

  void writeSampling() {
    for (std::size_t state = 0; state < journal::kThreadStates; ++state)
      uniqueString(nameOf(static_cast<ThreadState>(state)));
    uniqueString("ended");
    constexpr std::int64_t kNano = -9;
    for (OTF2_InterruptGeneratorRef ref = 0; ref < refs_.periods.size(); ++ref) {
      OTF2_GlobalDefWriter_WriteInterruptGenerator(out_, ref, string("timer"),
                                                   OTF2_INTERRUPT_GENERATOR_MODE_TIME, OTF2_BASE_DECIMAL,
                                                   kNano, static_cast<std::uint64_t>(refs_.periods[ref]));
    }
  }

  void writeAttributes() {
    const auto define = [&](Otf2Attribute ref, const char* name, OTF2_Type type, const char* meaning) {
      const OTF2_StringRef nameRef = string(name);
      OTF2_GlobalDefWriter_WriteAttribute(out_, ref, nameRef, string(meaning), type);
    };
    define(kCallSite, "Call site", OTF2_TYPE_SOURCE_CODE_LOCATION, "Where the program made the call");
    define(kCallPath, "Call path", OTF2_TYPE_CALLING_CONTEXT, "The functions that led to the call");
    define(kFoldedCalls, "Folded calls", OTF2_TYPE_UINT64,
           "How many unsuccessful polls this call stands for");
    define(kUnfinished, "Unfinished", OTF2_TYPE_UINT8, "The journal ends inside this call");
    define(kFileOffset, "Offset", OTF2_TYPE_UINT64, "Absolute read/write offset within a file");
    define(kThreadState, "Thread state", OTF2_TYPE_STRING,
           "What a sampled thread did, if it was not just running");
  }

  void writeNode(OTF2_SystemTreeNodeRef ref, const std::string& name) {
    const bool root = ref == kMachine;
    const OTF2_StringRef nameRef = string(name);
    OTF2_GlobalDefWriter_WriteSystemTreeNode(out_, ref, nameRef, string(root ? "machine" : "node"),
                                             root ? OTF2_UNDEFINED_SYSTEM_TREE_NODE : kMachine);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(
        out_, ref, root ? OTF2_SYSTEM_TREE_DOMAIN_MACHINE : OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
  }

  void writeProcesses() {
    writeNode(kMachine, "machine");
    std::map<std::string, OTF2_SystemTreeNodeRef> hosts;
    for (OTF2_LocationGroupRef rank = 0; rank < job_.processes.size(); ++rank) {
      const Process& process = job_.processes[rank];
      const auto [host, isNew] = hosts.try_emplace(process.host, hosts.size() + 1);
      if (isNew) writeNode(host->second, process.host.empty() ? "unknown" : process.host);
      OTF2_GlobalDefWriter_WriteLocationGroup(out_, rank, string(fmt::format("MPI Rank {}", rank)),
                                              OTF2_LOCATION_GROUP_TYPE_PROCESS, host->second,
                                              OTF2_UNDEFINED_LOCATION_GROUP);
      if (process.command.empty()) continue;
      const OTF2_AttributeValue command{.stringRef = string(commandLine(process))};
      OTF2_GlobalDefWriter_WriteLocationGroupProperty(out_, rank, string("Command"), OTF2_TYPE_STRING,
                                                      command);
    }
  }

  void writeLocation(OTF2_LocationRef ref, Rank rank, const std::string& name,
                     const LocationSummary& summary) {
    OTF2_GlobalDefWriter_WriteLocation(out_, ref, string(name), OTF2_LOCATION_TYPE_CPU_THREAD, summary.events,
                                       static_cast<OTF2_LocationGroupRef>(rank));
    if (summary.unrecordedCalls == 0) return;
    OTF2_GlobalDefWriter_WriteLocationProperty(out_, ref, string("Calls without events"), OTF2_TYPE_UINT64,
                                               {.uint64 = summary.unrecordedCalls});
  }

  void writeLocations() {
    for (Rank rank = 0; rank < job_.ranks(); ++rank) {
      const std::vector<LocationId>& locations = job_.processes[rank].locations;
      for (std::size_t index = 0; index < locations.size(); ++index) {
        const std::uint32_t thread = job_.locations[locations[index]].thread;
        writeLocation(locationRef(job_, locations[index]), rank,
                      thread == 0 ? "Master thread" : fmt::format("Thread {}", thread),
                      written_[rank].locations[index]);
      }
      std::uint32_t row = 0;
      for (const SampledLocation& sampled : written_[rank].sampled)
        writeLocation(sampledLocationRef(job_, rank, ++row), rank, sampled.name, sampled.summary);
    }
  }

  void writeRegion(const std::string& name, OTF2_RegionRole role, OTF2_Paradigm paradigm,
                   const std::string& file) {
    const OTF2_StringRef nameRef = string(name);
    const OTF2_StringRef fileRef = file.empty() ? OTF2_UNDEFINED_STRING : string(file);
    OTF2_GlobalDefWriter_WriteRegion(out_, regions_++, nameRef, nameRef, string(""), role, paradigm,
                                     OTF2_REGION_FLAG_NONE, fileRef, 0, 0);
  }

  void writeRegions() {
    writeRegion("program", OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_USER, "");
    for (const std::string& name : job_.functions)
      writeRegion(name, otf2RoleOf(name), OTF2_PARADIGM_MPI, "MPI");
    for (const std::string& name : job_.phases)
      writeRegion(name, OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER, "");
    for (const ArchiveRefs::Routine& routine : refs_.routines)
      writeRegion(routine.name, OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_SAMPLING, routine.file);
  }

  void writeCallPaths(std::span<const ContextNode> moreContexts) {
    for (OTF2_SourceCodeLocationRef ref = 0; ref < refs_.sources.size(); ++ref) {
      const ArchiveRefs::Source& source = refs_.sources[ref];
      OTF2_GlobalDefWriter_WriteSourceCodeLocation(out_, ref, string(source.file),
                                                   static_cast<std::uint32_t>(source.line));
    }
    OTF2_CallingContextRef ref = 0;
    for (const std::span<const ContextNode> contexts : {std::span(refs_.contexts), moreContexts}) {
      for (const ContextNode& context : contexts)
        OTF2_GlobalDefWriter_WriteCallingContext(out_, ref++, context.region, context.source, context.parent);
    }
  }

  void writeGroup(OTF2_GroupRef ref, OTF2_GroupType type, const std::vector<std::uint64_t>& members) {
    OTF2_GlobalDefWriter_WriteGroup(out_, ref, string(""), type, OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE,
                                    static_cast<std::uint32_t>(members.size()), members.data());
  }

  void writeGroups() {
    std::vector<std::uint64_t> members;
    for (const Process& process : job_.processes)
      members.push_back(locationRef(job_, process.locations.front()));
    writeGroup(kAllLocations, OTF2_GROUP_TYPE_COMM_LOCATIONS, members);
    writeGroup(kSelfGroup, OTF2_GROUP_TYPE_COMM_SELF, {});
    for (std::uint32_t id = 0; id < job_.groups.size(); ++id) {
      members.clear();
      for (const Rank rank : job_.groups[id]) {
        if (rank != kForeignRank) members.push_back(static_cast<std::uint64_t>(rank));
      }
      writeGroup(refs_.events.groups[id], OTF2_GROUP_TYPE_COMM_GROUP, members);
    }
  }

  void writeCommunicators() {
    const std::vector<OTF2_CommRef>& refs = refs_.events.communicators;
    OTF2_CommRef next = 0;
    for (CommunicatorId id = 0; id < job_.communicators.size(); ++id) {
      if (refs[id] != next) continue;  // another rank's MPI_COMM_SELF
      ++next;
      const Communicator& communicator = job_.communicators[id];
      const OTF2_StringRef name = uniqueString(communicatorName(job_, id));
      const OTF2_GroupRef group = isSelf(job_, id) ? kSelfGroup : refs_.events.groups[communicator.group];
      const OTF2_CommRef parent = communicator.parent ? refs[*communicator.parent] : OTF2_UNDEFINED_COMM;
      const OTF2_CommFlag flags = isPredefined(job_, id) || refs_.form == Otf2Form::ForScalasca
                                      ? OTF2_COMM_FLAG_NONE
                                      : OTF2_COMM_FLAG_CREATE_DESTROY_EVENTS;
      if (communicator.otherGroup) {
        OTF2_GlobalDefWriter_WriteInterComm(out_, refs[id], name, group,
                                            refs_.events.groups[*communicator.otherGroup], parent, flags);
      } else {
        OTF2_GlobalDefWriter_WriteComm(out_, refs[id], name, group, parent, flags);
      }
    }
  }

  void writeWindows() {
    for (OTF2_RmaWinRef id = 0; id < job_.windows.size(); ++id) {
      OTF2_GlobalDefWriter_WriteRmaWin(out_, id, uniqueString(windowName(job_, id)),
                                       refs_.events.communicators[job_.windows[id].communicator],
                                       OTF2_RMA_WIN_FLAG_CREATE_DESTROY_EVENTS);
    }
  }

  void writeFiles() {
    if (job_.files.empty()) return;
    const OTF2_StringRef paradigm = string("MPI-IO");
    OTF2_GlobalDefWriter_WriteIoParadigm(out_, kMpiIo, paradigm, paradigm, OTF2_IO_PARADIGM_CLASS_PARALLEL,
                                         OTF2_IO_PARADIGM_FLAG_NONE, 0, nullptr, nullptr, nullptr);
    std::map<std::string, OTF2_IoFileRef> paths;
    for (OTF2_IoHandleRef id = 0; id < job_.files.size(); ++id) {
      const File& opening = job_.files[id];
      const OTF2_StringRef name = string(opening.path);
      const auto [file, isNew] = paths.try_emplace(opening.path, paths.size());
      if (isNew) OTF2_GlobalDefWriter_WriteIoRegularFile(out_, file->second, name, kMachine);
      OTF2_GlobalDefWriter_WriteIoHandle(out_, id, name, file->second, kMpiIo, OTF2_IO_HANDLE_FLAG_NONE,
                                         refs_.events.communicators[opening.communicator],
                                         OTF2_UNDEFINED_IO_HANDLE);
    }
  }

  void writeMetrics() {
    for (OTF2_MetricMemberRef id = 0; id < job_.counters.size(); ++id) {
      const OTF2_StringRef name = string(job_.counters[id]);
      OTF2_GlobalDefWriter_WriteMetricMember(out_, id, name, name, OTF2_METRIC_TYPE_PAPI,
                                             OTF2_METRIC_ACCUMULATED_START, OTF2_TYPE_UINT64,
                                             OTF2_BASE_DECIMAL, 0, string("#"));
    }
    for (OTF2_MetricRef ref = 0; ref < refs_.metricClasses.size(); ++ref) {
      const std::vector<std::uint32_t>& members = refs_.metricClasses[ref];
      OTF2_GlobalDefWriter_WriteMetricClass(out_, ref, static_cast<std::uint8_t>(members.size()),
                                            members.data(), OTF2_METRIC_SYNCHRONOUS_STRICT,
                                            OTF2_RECORDER_KIND_CPU);
    }
    for (LocationId id = 0; id < job_.locations.size(); ++id) {
      const OTF2_MetricRef ref = refs_.metricClassOfRank[job_.locations[id].rank];
      if (ref != OTF2_UNDEFINED_METRIC)
        OTF2_GlobalDefWriter_WriteMetricClassRecorder(out_, ref, locationRef(job_, id));
    }
  }

  const ArchiveRefs& refs_;
  const Job& job_;
  std::span<const RankSummary> written_;
  OTF2_GlobalDefWriter* out_;
  absl::flat_hash_map<std::string, OTF2_StringRef> strings_;
  OTF2_StringRef stringCount_ = 0;
  OTF2_RegionRef regions_ = 0;
};

void describe(const Otf2Archive& archive, const Job& job, std::span<const Problem> problems) {
  const auto set = [&](const char* name, const std::string& value) {
    if (!value.empty()) OTF2_Archive_SetProperty(archive.get(), name, fitted(value).c_str(), true);
  };
  OTF2_Archive_SetCreator(archive.get(), std::string(kOtf2Creator).c_str());
  const auto known = std::ranges::find_if(
      job.processes, [](const Process& process) { return process.ending != Ending::Missing; });
  if (known != job.processes.end()) {
    set("MPITAP::COMMAND", commandLine(*known));
    set("MPITAP::MPI_VERSION", known->mpiVersion);
  }
  std::string notes;
  for (const Problem& problem : problems) notes += (notes.empty() ? "" : "; ") + problem.text;
  set("MPITAP::NOTES", notes);
  // OTF2's own way to tell a reader that every message and collective has all its ends.
  OTF2_Archive_SetBoolProperty(archive.get(), "OTF2::MPI_COMMUNICATION_COMPLETE",
                               std::ranges::none_of(problems, &Problem::incomplete), true);
}

}  // namespace

void writeDefinitions(const ArchiveRefs& refs, const std::filesystem::path& anchor,
                      std::span<const RankSummary> written, std::span<const ContextNode> moreContexts,
                      std::span<const Problem> problems) {
  Otf2Archive archive(anchor, Otf2Archive::Part::Head, largestList(written));
  describe(archive, refs.job, problems);
  Definitions(refs, archive, written).write(moreContexts);
  archive.close();
}

}  // namespace mpitap::writers
