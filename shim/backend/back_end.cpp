// Sets a back end up: its wrappers, the way to the real functions, and the settings.
#include "shim/back_end.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstring>

#include "recorder/output/output.h"
#include "recorder/process.h"
#include "recorder/thread/slow_path.h"
#include "shim/backend/lifecycle.h"
#include "support/in_job/libraries.h"
#include "support/in_job/system.h"
#include "support/in_job/text.h"

namespace mpitap::shim {
namespace {

using recorder::Origin;
using recorder::output;
using recorder::process;
using wrappers::nextFunctions;
using wrappers::profiledFunctions;
using wrappers::Treatment;
using wrappers::untracedFunctions;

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
    output().remark("newer-mpi", "this MPI is newer than its back end, so calls such as those of " +
                                     std::string(name) +
                                     " are not recorded; build one for it with -DMPITAP_MPICC");
  });
}

bool hasLayerBelow(std::size_t function) { return nextFunctions[function] != profiledFunctions[function]; }

// Language bindings and other tools' layers reach MPI by its PMPI_ names, and so does MPI itself.
Target route(std::size_t function, bool profiled, const void* caller) {
  void* const wrapper = wrapperOf[function];
  void* const untraced = untracedFunctions[profiled ? 1 : 0][function];
  if (wrapper == nullptr) return remarkOnUndeclared(function, caller), Target{untraced, true};
  if (!profiled) return {wrapper, true};
  const Origin origin = recorder::originOf(caller);
  const recorder::Recorder* const own = recorder::Recorder::current();
  const bool programs = origin == Origin::Binding || origin == Origin::Program || origin == Origin::Script ||
                        (origin == Origin::Layer && (own == nullptr || !own->isInCall()));
  if (programs && hasLayerBelow(function)) wrappers::cameByProfiledName = true;
  return {programs ? wrapper : untraced, false};
}

void* routeBinding(std::size_t function) { return hasLayerBelow(function) ? nullptr : wrapperOf[function]; }

// Notes the module that defines a function at this address as a layer, and returns its name. A program that
// only takes the address has an undefined symbol there.
std::string addLayerAt(const void* address, recorder::ModulePaths& paths) {
  Dl_info found{};
  void* symbol = nullptr;
  void* module = nullptr;
  // Intel MPI's Fortran library defines a few of MPI's functions again.
  if (address == nullptr || dladdr1(address, &found, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr ||
      static_cast<const ElfW(Sym)*>(symbol)->st_shndx == SHN_UNDEF ||
      hostOfProcess->isInLanguageBinding(address))
    return {};
  dladdr1(address, &found, &module, RTLD_DL_LINKMAP);
  // A layer that is linked into the program cannot be told from it.
  if (const auto* const loaded = static_cast<const link_map*>(module); *loaded->l_name != 0)
    paths.layers.insert(loaded->l_addr);
  return found.dli_fname;
}

void findRealFunctions(const Host& host, recorder::ModulePaths& paths) {
  void* const shim = dlopen(host.libraryPath, RTLD_LAZY | RTLD_NOLOAD);
  std::string layer;
  const auto noteLayer = [&](const void* address) {
    if (const std::string name = addLayerAt(address, paths); layer.empty()) layer = name;
  };
  for (std::size_t id = 0; id < host.functionCount; ++id) {
    const std::array<std::string, 2> names{host.names[id], std::string("P") + host.names[id]};
    void* const profiled = profiledFunctions[id] = nextFunctions[id] =
        host.lookUp(host.mpi, names[1].c_str());
    if (profiled == nullptr) continue;
    wrapperOf[id] = bindings()[id].wrapper;
    for (std::size_t form = 0; form < names.size(); ++form) {
      const char* const name = names[form].c_str();
      void* const below = host.next(name);
      const bool isLayers = below != nullptr && below != host.lookUp(host.mpi, name);
      untracedFunctions[form][id] = isLayers ? below : profiled;
      if (isLayers) noteLayer(below);
      if (isLayers) nextFunctions[id] = bindings()[id].forwarder;
    }
    if (void* const first = host.lookUp(RTLD_DEFAULT, host.names[id]);
        first != host.lookUp(shim, host.names[id]))
      noteLayer(first);
  }
  if (layer.empty()) return;
  output().remark("layer", layer + " has its own PMPI layer: it runs as usual, " +
                               (paths.layers.empty() ? "but the trace may show its calls and lines"
                                                     : "and the trace has the program's calls"));
}

recorder::Settings readSettings(const Host& host) {
  std::vector<std::string> complaints;
  recorder::Settings read = recorder::fromEnvironment(complaints);
  for (std::string* const folder : {&read.output, &read.spool, &read.summaries}) {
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
    output().remark("setting-" + std::to_string(i), complaints[i] + ". Going on without it");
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
    output().lose(std::string("the MPI calls of ") + module +
                  " are missing, and their time counts as computing: it is bound straight to MPI, by "
                  "RTLD_DEEPBIND or by dlsym on MPI's handle, and could not be bound to mpitap");
  }
}

// NOLINTBEGIN(*-identifier-naming)

extern "C" [[gnu::visibility("default")]] const BackEnd* mpitap_open_back_end(const Host* host) {
  static constexpr BackEnd kBackEnd{
      route, routeBinding, wrapFortran, markPhase, atExit, hasSeenStart, recorder::noteLoadedModule};
  if (!fits(*host)) return nullptr;
  recorder::slowPath([&] {
    hostOfProcess = host;
    recorder::prepareMessages(host->originalStderr);
    libraryPath() = host->libraryPath;
    recorder::ModulePaths paths{host->mpiPath, libraryPath().substr(0, libraryPath().rfind('/')) + "/mpitap",
                                host->isInLanguageBinding};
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
