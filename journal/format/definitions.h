// What a process says once: who it is, and what the ids in its events mean.
// A definition is on disk before the first event that uses it.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "journal/format/events.h"

namespace mpitap::journal {

struct Process {
  std::int32_t rank;
  std::int32_t size;
  std::int32_t pid;
  std::string jobKey;
  std::string host;
  std::string bootId;  // processes with the same host, boot and kind of clock read one clock
  bool cycleCounter;   // or the system's monotonic clock
  std::vector<std::string> command;
  std::string mpiVersion;
  std::uint32_t stackDepth;
  std::string spool;  // the folder on `host` whose files may be newer than the journal's; or empty
  static auto fields(auto& d) {
    return std::tie(d.rank, d.size, d.pid, d.jobKey, d.host, d.bootId, d.cycleCounter, d.command,
                    d.mpiVersion, d.stackDepth, d.spool);
  }
};

// Three clocks read at one instant. There are two from the start, one after MPI_Init, and one at the end.
struct Anchor {
  Ticks ticks;
  std::int64_t monotonicNs;
  std::int64_t wallNs;
  static auto fields(auto& d) { return std::tie(d.ticks, d.monotonicNs, d.wallNs); }
};

struct Thread {
  std::uint32_t index;  // from 0, in the order of their first calls; a later thread may take an ended one's
  static auto fields(auto& d) { return std::tie(d.index); }
};

// The names of the values in counter records. Ranks may differ; a thread may have no values at all.
struct Counters {
  std::vector<std::string> names;
  static auto fields(auto& d) { return std::tie(d.names); }
};

// A counter has decreased, so it is a momentary reading. Readers leave out all its values, on all ranks.
struct NotACount {
  std::string name;
  static auto fields(auto& d) { return std::tie(d.name); }
};

// A list that was added to the end of its record later. It takes no bytes if it is empty.
template <class Element>
struct AddedList : std::vector<Element> {
  static constexpr bool kMayBeAbsent = true;
};

struct Module {
  std::uint32_t id;  // from 1
  std::string path;
  std::string buildId;  // raw bytes; empty if it has none
  std::uint64_t fileSize;
  std::int64_t modifiedNs;
  static auto fields(auto& d) { return std::tie(d.id, d.path, d.buildId, d.fileSize, d.modifiedNs); }
};

constexpr std::uint32_t kScriptModule = UINT32_MAX;  // the frame's address is then a ScriptFrame's id

struct Frame {
  std::uint32_t module;   // 0 for code outside any
  std::uint64_t address;  // the return address, as the ELF file counts it
  static auto fields(auto& d) { return std::tie(d.module, d.address); }
};

struct Site {
  SiteId id;  // from 0
  std::string function;
  std::vector<Frame> frames;  // innermost first
  static auto fields(auto& d) { return std::tie(d.id, d.function, d.frames); }
};

constexpr std::int32_t kForeign = -1;  // a process of another job

struct RankRun {
  std::int32_t first;
  std::uint32_t count;
  std::int32_t stride;
  static auto fields(auto& d) { return std::tie(d.first, d.count, d.stride); }
};

struct Group {
  std::uint32_t id;              // from 1
  std::vector<RankRun> members;  // ranks of MPI_COMM_WORLD, or kForeign
  static auto fields(auto& d) { return std::tie(d.id, d.members); }
};

// An object's identity is the same in all its members, and different for every object of the job.
constexpr std::uint64_t kWorldIdentity = 1;

struct Communicator {
  ObjectId id;
  std::uint64_t identity;
  ObjectId parent;  // or 0
  std::uint32_t group;
  std::uint32_t remoteGroup;  // 0 unless it is an intercommunicator
  static auto fields(auto& d) { return std::tie(d.id, d.identity, d.parent, d.group, d.remoteGroup); }
};

// This rank's neighbours, as ranks in the communicator or kNobody. Written at the first neighbourhood
// collective on it.
struct Topology {
  ObjectId communicator;
  std::vector<std::int32_t> sources;
  std::vector<std::int32_t> destinations;
  static auto fields(auto& d) { return std::tie(d.communicator, d.sources, d.destinations); }
};

struct Window {
  ObjectId id;
  std::uint64_t identity;
  ObjectId communicator;
  std::uint64_t bytes;  // that this rank exposes
  static auto fields(auto& d) { return std::tie(d.id, d.identity, d.communicator, d.bytes); }
};

struct File {
  ObjectId id;
  std::uint64_t identity;  // of this opening
  ObjectId communicator;
  std::string path;
  bool readable;
  bool writable;
  static auto fields(auto& d) {
    return std::tie(d.id, d.identity, d.communicator, d.path, d.readable, d.writable);
  }
};

// The latest name of an object wins.
struct Name {
  ObjectId object;
  std::string text;
  static auto fields(auto& d) { return std::tie(d.object, d.text); }
};

struct Phase {
  std::uint32_t id;  // from 1
  std::string name;
  static auto fields(auto& d) { return std::tie(d.id, d.name); }
};

enum class NoteKind : std::uint8_t {
  Paused,       // the program paused recording at least once
  Full,         // --max-size was reached
  Lost,         // something that should be in the journal is not
  Remark,       // nothing is lost, but the user should know
  WriteFailed,  // like Lost, but a spool may still have it
};

struct Note {
  NoteKind kind;
  std::string text;
  static auto fields(auto& d) { return std::tie(d.kind, d.text); }
};

enum class Stage : std::uint8_t {
  Finalizing,  // about to call PMPI_Finalize
  Finalized,   // the journal is closed
  Exited,      // the journal is closed, but the program never finalized MPI
};

struct Progress {
  Stage stage;
  static auto fields(auto& d) { return std::tie(d.stage); }
};

// A number that no other process has. Its threads' files carry marks that are made from it.
struct Token {
  std::uint64_t value;
  static auto fields(auto& d) { return std::tie(d.value); }
};

// A place in a Python script from which MPI was called, directly or not.
struct ScriptFrame {
  std::uint32_t id;  // from 1
  std::string function;
  std::string file;
  std::int32_t line;
  std::uint32_t instruction;  // its offset in the function's code, which tells a line's calls apart
  static auto fields(auto& d) { return std::tie(d.id, d.function, d.file, d.line, d.instruction); }
};

// What recording one call took in this process, as MPI started.
struct CallCost {
  std::int64_t ns;
  static auto fields(auto& d) { return std::tie(d.ns); }
};

// The kernel's id of a thread that has taken this index, by which its samples know it.
struct SystemThread {
  std::uint32_t index;
  std::int32_t tid;
  static auto fields(auto& d) { return std::tie(d.index, d.tid); }
};

// Written when MPI has started.
struct Launch {
  std::int64_t ageNs;           // of the process; 0 if unknown
  std::uint32_t announcedSize;  // by a launcher that this MPI did not hear; or 0
  Ticks time = 0;
  static auto fields(auto& d) { return std::tie(d.ageNs, d.announcedSize, d.time); }
};

// Written as MPI ends, when the program has bound its threads, loaded its libraries and sent its messages.
// One without a time is written before, when MPI has started.
struct Surroundings {
  std::vector<RankRun> cores;          // the processors that any of its threads may run on
  std::uint32_t hostCores;             // how many it could have been bound to
  std::uint64_t localTcpBytes;         // that it received through TCP from its own host
  std::vector<std::string> libraries;  // only rank 0 has these and the settings
  std::vector<std::string> settings;   // "OMP_NUM_THREADS=4"
  std::uint64_t bytesWithGaps = 0;     // that it handed to MPI in datatypes that are not contiguous
  Ticks time = 0;
  static auto fields(auto& d) {
    return std::tie(d.cores, d.hostCores, d.localTcpBytes, d.libraries, d.settings, d.bytesWithGaps, d.time);
  }
};

// The order is part of the format: add at the end.
using Definition = std::variant<Process, Anchor, Thread, Counters, Module, Site, Group, Communicator,
                                Topology, Window, File, Name, Phase, Note, Progress, Token, ScriptFrame,
                                CallCost, SystemThread, Launch, Surroundings, NotACount>;

// The definition as a frame of a definitions file.
std::string encodeFrame(const Definition& definition);

// Where the second frame of a definitions file begins.
std::size_t endOfFirstFrame(const std::string& file);

std::vector<RankRun> toRuns(const std::vector<std::int32_t>& ranks);

}  // namespace mpitap::journal
