#include "shim/backend/lifecycle.h"

#include <charconv>
#include <map>
#include <optional>

#include "collectors/clock.h"
#include "collectors/surroundings.h"
#include "recorder/output/job_key.h"
#include "recorder/output/messages.h"
#include "recorder/output/output.h"
#include "recorder/pauses.h"
#include "recorder/process.h"
#include "recorder/state.h"
#include "recorder/thread/slow_path.h"
#include "shim/backend/ending.h"
#include "shim/backend/signal_filter.h"
#include "support/in_job/text.h"
#include "wrappers/communicators.h"
#include "wrappers/datatypes.h"

namespace mpitap::shim {
namespace {

using namespace wrappers;  // NOLINT(*-using-namespace): handlers, like those in wrappers/
using journal::Stage;
using recorder::output;
using recorder::process;
using recorder::Recorder;
using recorder::slowPath;
using recorder::state;

// MPI runs while the world model or any session does.
struct Running {
  std::mutex mutex;
  bool world = false;
  bool everWorld = false;
  bool everStarted = false;
  std::map<std::uint64_t, std::function<MPI_Group()>> sessions;
  std::atomic<bool> isOver = false;  // the exit handler reads it, and takes no lock

  void nameWorldSource() {
    const auto fromWorld = [] {
      MPI_Group group = MPI_GROUP_NULL;
      pmpi<Mpi::Comm_group>(MPI_COMM_WORLD, &group);
      return group;
    };
    setWorldSource(world ? fromWorld : sessions.empty() ? nullptr : sessions.begin()->second);
    isOver = !world && sessions.empty();
  }
};

Running& running() {
  static Running& instance = *new Running;
  return instance;
}

std::optional<int> numberIn(const char* variable) {
  const std::string text = support::variable(variable);
  int number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  return parsed.ec == std::errc{} ? std::optional(number) : std::nullopt;
}

void attach(int rank, int size) {
  if (!state().active()) return;
  if (!output().attached() && static_cast<unsigned>(size) < state().settings().policy.leastRanks)
    return state().stop();
  recorder::markMpiSeen();
  if (!output().attached()) guardTails();
  std::string version(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  pmpi<Mpi::Get_library_version>(version.data(), &length);
  version.resize(std::min(version.find_first_of(std::string_view("\n\0", 2)), version.size()));
  const bool wasAttached = output().attached();
  process().attach(rank, size, version);
  if (!wasAttached && output().attached()) prepareEndings();
}

// Where the launcher has told the rank, the journal is on disk before MPI starts, which may hang.
// MPI may give the rank another number, as Cray's does when it reorders them, and then has the last word.
void attachEarly() {
  slowPath([] {
    recorder::markMpiSeen();
    const std::lock_guard lock(running().mutex);
    for (const auto& [rankVariable, sizeVariable] : kRankVariables) {
      const int rank = numberIn(rankVariable).value_or(-1);
      const int size = numberIn(sizeVariable).value_or(0);
      if (rank < 0 || rank >= size || output().attached()) continue;
      if (std::string_view(rankVariable) == kOfPmi.first) recorder::learnJobKeyBeforeInit();
      attach(rank, size);
    }
  });
}

void recordLaunch(int size) {
  journal::Launch launch = collectors::describeLaunch(size);
  launch.time = collectors::Clock::now();
  output().define(launch);
  output().define(collectors::describeSurroundings(output().rank() == 0));  // for a job that is killed
  if (launch.announcedSize == 0) return;
  output().remark("launcher",
                  "the launcher started " + std::to_string(launch.announcedSize) +
                      " processes, but MPI sees each as a job of one rank; if they are meant to be "
                      "one job, use the launcher of the MPI that the program was built with");
}

void started(MPI_Group world) {
  int rank = 0;
  int size = 0;
  pmpi<Mpi::Group_rank>(world, &rank);
  pmpi<Mpi::Group_size>(world, &size);
  pmpi<Mpi::Group_free>(&world);
  const bool first = !std::exchange(running().everStarted, true);
  attach(rank, size);
  output().define(collectors::Clock::anchor());
  if (first && state().active()) recordLaunch(size);
  output().settle();
  running().nameWorldSource();
  if (running().world && !std::exchange(running().everWorld, true)) addPredefinedCommunicators(rank, size);
  if (first && state().active()) recorder::startWindow();
  if (hasCallsToSend()) watchDeaths();
  startSampling();  // last, so that the sampler knows mpitap's other threads
}

void worldStarted() {
  const std::lock_guard lock(running().mutex);
  int initialized = 0;
  pmpi<Mpi::Initialized>(&initialized);
  if (initialized == 0) return state().stop();  // the program's calls go to serial stubs
  if (isThreadMultiple()) Call::setConcurrent(true);
  running().world = true;
  MPI_Group world = MPI_GROUP_NULL;
  pmpi<Mpi::Comm_group>(MPI_COMM_WORLD, &world);
  started(world);
}

constexpr auto kInit = [](Call&, const auto& real, auto...) {
  Recorder::current()->writer().publish();
  attachEarly();
  const int result = real();
  if (result == MPI_SUCCESS) slowPath(worldStarted);
  return result;
};

constexpr auto kFinalize = [](Call& call, const auto& real) {
  if (!running().world) return real();
  slowPath([] {
    const journal::Ticks entered = collectors::Clock::now();
    beforeFinalize(running().sessions.empty());
    if (!state().active()) return;
    // Only now, or the sampler would take these files for the program's.
    journal::Surroundings surroundings = collectors::describeSurroundings(output().rank() == 0);
    surroundings.bytesWithGaps = Datatypes::bytesWithGaps();
    surroundings.time = entered;
    output().define(surroundings);
  });
  const int result = real();
  call.leave();
  slowPath([] {
    const std::lock_guard lock(running().mutex);
    running().world = false;
    running().nameWorldSource();
    if (running().isOver) afterFinalize();
  });
  return result;
};

// A later session may follow the last, so a program that uses sessions is finished at its exit.
template <class Declared = Mpi>
constexpr auto kStartSession = [](Call&, const auto& real, MPI_Info, MPI_Errhandler, auto* created) {
  attachEarly();
  const int result = real();
  if (result != MPI_SUCCESS) return result;
  const auto source = [session = *created] {
    MPI_Group group = MPI_GROUP_NULL;
    pmpi<typename std::conditional_t<sizeof(session) != 0, Declared, void>::Group_from_session_pset>(
        session, "mpi://WORLD", &group);
    return group;
  };
  slowPath([&] {
    const std::lock_guard lock(running().mutex);
    Call::setConcurrent(true);
    running().sessions[bitsOf(*created)] = source;
    started(source());
  });
  return result;
};

constexpr auto kEndSession = [](Call&, const auto& real, auto* session) {
  if (session == nullptr) return real();
  const std::uint64_t handle = bitsOf(*session);
  const int result = real();
  slowPath([&] {
    const std::lock_guard lock(running().mutex);
    if (result == MPI_SUCCESS) running().sessions.erase(handle);
    running().nameWorldSource();
    if (running().isOver) noteBypassedCalls(true);
  });
  return result;
};

constexpr auto kAbort = [](Call& call, const auto& real, MPI_Comm, int) {
  call.publish();
  beforeAbort();
  return real();
};

// Any further arguments are meant for another tool's layer. These cover those that come in registers.
int control(int level, void* a, void* b, void* c, void* d, void* e) {
  auto* const real = reinterpret_cast<Mpi::Pcontrol::Type*>(nextFunctions[Mpi::Pcontrol::kId]);
  // Where recording never resumes, it changes nothing, and a loop of them must not fill the disk.
  const bool matters = state().recording() != journal::Recording::Full;
  Call call(Mpi::Pcontrol::kId, MPITAP_CALLER, matters ? CallKind::AlwaysRecorded : CallKind::Usual);
  if (call) call.publish();
  const int result = real(level, a, b, c, d, e);
  if (!call || (level != 0 && level != 1)) return result;
  call.leave();
  Recorder::current()->setPaused(level == 0);
  return result;
}

}  // namespace

std::string programPath() {
  const std::string library = libraryPath().substr(0, libraryPath().rfind('/'));
  return library.substr(0, library.rfind('/')) + "/bin/mpitap";
}

void bindLifecycle(Bindings& bindings) {
  MPITAP_BIND(Init, AlwaysRecorded, kInit);
  MPITAP_BIND(Init_thread, AlwaysRecorded, kInit);
  MPITAP_BIND(Finalize, AlwaysRecorded, kFinalize);
  MPITAP_BIND(Session_init, AlwaysRecorded, kStartSession<>);
  MPITAP_BIND(Session_finalize, AlwaysRecorded, kEndSession);
  MPITAP_BIND(Abort, AlwaysRecorded, kAbort);
  bindings[Mpi::Pcontrol::kId].treatment = Treatment::Handled;
  bindings[Mpi::Pcontrol::kId].wrapper = reinterpret_cast<void*>(&control);
}

void markPhase(const char* name) {
  if (Recorder* const recorder = Recorder::currentOrNew()) recorder->markPhase(name);
}

bool hasSeenStart() { return running().everStarted; }

void atExit() { endAtExit(running().isOver ? Stage::Finalized : Stage::Exited); }

}  // namespace mpitap::shim
