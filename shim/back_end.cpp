// Sets a back end up: its wrappers, the way to the real functions, and the settings.
#include "shim/back_end.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstring>

#include "recorder/slow_path.h"
#include "shim/lifecycle.h"
#include "support/libraries.h"
#include "support/system.h"
#include "support/text.h"

namespace mpitap::shim {
namespace {

using recorder::Origin;
using recorder::process;
using wrappers::nextFunctions;
using wrappers::profiledFunctions;
using wrappers::Treatment;

const wrappers::Bindings& bindings() {
  static const wrappers::Bindings all = [] {
    wrappers::Bindings made{};
    for (const auto bind : {wrappers::bindEveryFunction, wrappers::bindPointToPoint, wrappers::bindCompletion,
                            wrappers::bindCollectives, wrappers::bindCommunicators, wrappers::bindDatatypes,
                            wrappers::bindOneSided, wrappers::bindFiles, bindLifecycle, bindSpawn}) {
      bind(made);
    }
    return made;
  }();
  return all;
}

std::array<void*, MPITAP_FUNCTION_COUNT> wrapperOf{};  // null where calls go straight on
const Host* hostOfProcess = nullptr;

// For one that this MPI has, and only another back end's mpi.h declares.
void remarkOnUndeclared(std::size_t function, const void* caller) {
  const std::string_view name = hostOfProcess->names[function];
  if (bindings()[function].treatment != Treatment::Undeclared || profiledFunctions[function] == nullptr ||
      wrappers::whyUnrecorded(name) != nullptr || recorder::SlowPath::underWay() ||
      recorder::originOf(caller) == Origin::Mpi)
    return;
  recorder::slowPath([&] {
    process().remark("newer-mpi", "this MPI is newer than its back end, so calls such as those of " +
                                      std::string(name) +
                                      " are not recorded; build one for it with -DMPITAP_MPICC");
  });
}

// Language bindings and layers above mpitap reach MPI by its PMPI_ names, and so does MPI itself.
Target route(std::size_t function, bool profiled, const void* caller) {
  void* const wrapper = wrapperOf[function];
  if (wrapper == nullptr) remarkOnUndeclared(function, caller);
  if (!profiled) return {wrapper != nullptr ? wrapper : nextFunctions[function], true};
  if (wrapper == nullptr) return {profiledFunctions[function], true};
  const Origin origin = recorder::originOf(caller);
  const bool hasLayer = nextFunctions[function] != profiledFunctions[function];
  const bool programs =
      origin == Origin::Binding || ((origin == Origin::Program || origin == Origin::Script) && !hasLayer);
  return {programs ? wrapper : profiledFunctions[function], false};
}

void* routeBinding(std::size_t function) { return wrapperOf[function]; }

// The module that defines a function at this address. A program that only takes the address has an
// undefined symbol there.
std::string definerOf(const void* address) {
  Dl_info found{};
  void* symbol = nullptr;
  const bool defined = address != nullptr && dladdr1(address, &found, &symbol, RTLD_DL_SYMENT) != 0 &&
                       symbol != nullptr && static_cast<const ElfW(Sym)*>(symbol)->st_shndx != SHN_UNDEF;
  return defined ? found.dli_fname : "";
}

void findRealFunctions(const Host& host, recorder::ModulePaths& paths) {
  void* const shim = dlopen(host.libraryPath, RTLD_LAZY | RTLD_NOLOAD);
  std::string layer;
  for (std::size_t id = 0; id < host.functionCount; ++id) {
    const char* const name = host.names[id];
    profiledFunctions[id] = nextFunctions[id] = host.lookUp(host.mpi, (std::string("P") + name).c_str());
    if (profiledFunctions[id] == nullptr) continue;
    if (void* const below = host.next(name); below != nullptr && below != host.lookUp(host.mpi, name)) {
      nextFunctions[id] = below;
      // Intel MPI's Fortran library defines a few of MPI's functions again.
      if (!support::isLanguageBinding(definerOf(below))) layer = *paths.layers.insert(definerOf(below)).first;
    }
    if (void* const first = host.lookUp(RTLD_DEFAULT, name);
        first != host.lookUp(shim, name) && layer.empty())
      layer = definerOf(first);
    wrapperOf[id] = bindings()[id].wrapper;
  }
  if (!layer.empty()) {
    process().remark(
        "layer",
        layer + " has its own PMPI layer: it runs as usual, but the trace may show its calls and lines");
  }
}

recorder::Settings readSettings(const Host& host) {
  std::vector<std::string> complaints;
  recorder::Settings read = recorder::fromEnvironment(complaints);
  for (std::string* const folder : {&read.output, &read.spool}) {
    // A working folder that has been deleted has no name. The trace's path then stays relative, and is
    // refused.
    if (!folder->empty() && !folder->starts_with('/') && *host.startFolder != 0)
      *folder = host.startFolder + ('/' + *folder);
    while (folder->size() > 1 && folder->ends_with('/')) folder->pop_back();
  }

  auto& functions = recorder::functions();
  for (const wrappers::Binding& binding : bindings()) {
    functions.push_back(
        {binding.name != nullptr ? binding.name : "", binding.treatment != Treatment::Handled});
  }
  for (const std::string& typed : read.excluded) {
    const auto named =
        std::ranges::find_if(host.names, host.names + host.functionCount,
                             [&](const char* name) { return recorder::namesFunction(typed, name); });
    const auto id = static_cast<std::size_t>(named - host.names);
    if (id < functions.size() && functions[id].local) {
      functions[id].excluded = true;
    } else {
      complaints.push_back(recorder::complaintAboutExcluded("MPITAP_EXCLUDE", typed));
    }
  }
  for (std::size_t i = 0; i < complaints.size(); ++i) {
    process().remark("setting-" + std::to_string(i), complaints[i] + ". Going on without it");
  }
  return read;
}

bool fits(const Host& host) {
  const auto sameName = [](const wrappers::Binding& binding, const char* name) {
    return binding.name == nullptr || std::strcmp(binding.name, name) == 0;
  };
  return std::ranges::equal(bindings(), std::span{host.names, host.functionCount}, sameName);
}

}  // namespace

std::string& libraryPath() {
  static std::string& path = *new std::string;
  return path;
}

const Host& host() { return *hostOfProcess; }

void noteBypassedCalls(bool search) {
  if (const char* const module = hostOfProcess->bypassingModule(search)) {
    process().lose(std::string("the MPI calls of ") + module +
                   " are missing, and their time counts as computing: it is bound straight to MPI, by "
                   "RTLD_DEEPBIND or by dlsym on MPI's handle, and could not be bound to mpitap");
  }
}

// NOLINTBEGIN(*-identifier-naming)

extern "C" [[gnu::visibility("default")]] const BackEnd* mpitap_open_back_end(const Host* host) {
  static constexpr BackEnd kBackEnd{route, routeBinding, wrapFortran, markPhase, atExit, hasSeenStart};
  if (!fits(*host)) return nullptr;
  recorder::slowPath([&] {
    hostOfProcess = host;
    recorder::setOriginalStderr(host->originalStderr);
    libraryPath() = host->libraryPath;
    recorder::ModulePaths paths{host->mpiPath, libraryPath().substr(0, libraryPath().rfind('/')) + "/mpitap"};
    findRealFunctions(*host, paths);
    recorder::setModulePaths(std::move(paths));
    process().start(readSettings(*host));
  });
  return &kBackEnd;
}

// A line for each function: its name, "handled", "timed" or "unrecorded", and a reason, with tabs between.
extern "C" [[gnu::visibility("default")]] const char* mpitap_coverage() {
  static const std::string& text = *[] {
    auto* const lines = new std::string;
    for (const wrappers::Binding& binding : bindings()) {
      constexpr std::array kWords{"", "unrecorded", "timed", "handled"};
      if (binding.name == nullptr) continue;
      *lines +=
          support::joined({binding.name, kWords[static_cast<int>(binding.treatment)], binding.reason}, "\t") +
          '\n';
    }
    return lines;
  }();
  return text.c_str();
}

// NOLINTEND(*-identifier-naming)

}  // namespace mpitap::shim
