#include "shim/preload/loader.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <string>
#include <vector>

#include "recorder/output/messages.h"
#include "recorder/settings.h"
#include "shim/fortran_entries.h"
#include "shim/preload/aborts.h"
#include "shim/preload/loader_lock.h"
#include "shim/preload/rebinding.h"
#include "shim/preload/signal_stacks.h"
#include "shim/preload/signals.h"
#include "support/in_job/back_ends.h"
#include "support/in_job/float_state.h"
#include "support/in_job/libraries.h"
#include "support/in_job/system.h"

namespace mpitap::shim {
namespace {

using support::realPath;

constexpr std::array<const char*, MPITAP_FUNCTION_COUNT> kNames{
#define MPITAP_EXPORT(name) name,
#include "exported_functions.inc"
#undef MPITAP_EXPORT
};

std::array<char, PATH_MAX> startFolder;
std::array<char, PATH_MAX> ownPath;
recorder::FileIdentity originalStderr;
std::atomic<const BackEnd*> opened = nullptr;
std::atomic<bool> mpiFound = false;
std::atomic<bool> noBackEnd = false;

const char* moduleOf(const void* address) {
  Dl_info found{};
  return dladdr(address, &found) != 0 ? found.dli_fname : "";
}

void learnOfStart() {
  if (ownPath[0] != 0) return;
  originalStderr = recorder::FileIdentity::of(STDERR_FILENO);
  recorder::prepareMessages(originalStderr);
  if (getcwd(startFolder.data(), startFolder.size()) == nullptr) startFolder[0] = 0;
  if (realpath(moduleOf(&opened), ownPath.data()) == nullptr) ownPath[0] = 0;
}

// Then calls only pass through this library.
bool isSwitchedOff() { return recorder::isSiteOff() || recorder::isSkippedBySite() || isBehindAnotherCopy(); }

// With no trace to hold the note, the user would hear only that no MPI call was seen.
void tellOfBypassedStart() {
  const char* const module = bypassingModule(false);
  const BackEnd* const backEnd = opened;
  if (module == nullptr || noBackEnd || (backEnd != nullptr && backEnd->hasSeenStart()) || isSwitchedOff())
    return;
  recorder::markMpiSeen();
  recorder::sayOnce("bypass",
                    std::string("the MPI calls of ") + module +
                        " were not traced: it is bound straight to MPI, by RTLD_DEEPBIND or by dlsym "
                        "on MPI's handle, past stubs or a PMPI layer in the global scope. Leave those "
                        "out, or open them with RTLD_LOCAL");
}

// Registered before the C library's own hook, it runs after every destructor, and those may still call MPI.
[[gnu::constructor]] void onLoad() {
  const int before = errno;
  learnOfStart();
  on_exit(
      [](int, void*) {
        if (const BackEnd* const backEnd = opened) backEnd->atExit();
        tellOfBypassedStart();
      },
      nullptr);
  startRedirectingDlsym();
  errno = before;
}

std::string_view fileOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Empty for an MPI of none.
std::string_view familyOf(void* mpi, const std::string& library) {
  if (mpi == nullptr) return {};
  if (fileOf(library).starts_with("libmpi_abi.")) return "abi";  // the standard prescribes this name
  if (realDlsym()(mpi, "ompi_mpi_comm_world") != nullptr) return "openmpi";
  return realDlsym()(mpi, "MPIR_Dup_fn") != nullptr ? "mpich" : "";
}

std::ptrdiff_t functionsLeftOut(const support::InstalledBackEnd& backEnd, void* mpi) {
  return std::ranges::count_if(
      kNames, [&](const char* name) { return !backEnd.wraps(name) && realDlsym()(mpi, name) != nullptr; });
}

// Those built for this very library come first, then those of its family that wrap most of it.
std::vector<support::InstalledBackEnd> fittingBackEnds(std::string_view family, const std::string& library,
                                                       void* mpi) {
  const std::string own = ownPath.data();
  auto fitting = support::backEndsIn(own.substr(0, own.rfind('/')));
  // Open MPI's back end names its library, "libmpi.so.40": any other would be loaded beside it.
  const std::string_view stem = fileOf(library).substr(0, std::string_view("libmpi.so.40").size());
  std::erase_if(fitting, [&](const support::InstalledBackEnd& backEnd) {
    return backEnd.family != family || (family == "openmpi" && !fileOf(backEnd.library).starts_with(stem));
  });
  if (fitting.size() > 1) {
    std::ranges::stable_sort(fitting, {}, [&](const support::InstalledBackEnd& backEnd) {
      return backEnd.library == library ? -1 : functionsLeftOut(backEnd, mpi);
    });
  }
  return fitting;
}

std::string adviceFor(std::string_view family) {
  if (family.empty()) return "Only the Open MPI and MPICH families and the standard ABI are supported";
  return std::string(
             "Build one in mpitap's source with 'cmake -S . -B build -DMPITAP_MPICC=/path/to/this/mpi/bin/") +
         (family == "abi" ? "mpicc_abi" : "mpicc") + " && cmake --build build'";
}

// MPI's Fortran or C++ interface. Vendors rename those, but a Fortran one has the profiling name of MPI_Init.
// So may a library that is all of MPI, or a tool's layer, and those have the C name too.
bool isLanguageBinding(const ElfModule& module) {
  const auto has = [&](const char* name) { return module.function(name) != nullptr; };
  return support::isLanguageBinding(module.path()) ||
         (*module.path() != 0 && (has("pmpi_init_") || has("pmpi_init_f08_")) && !has("MPI_Init"));
}

bool isInLanguageBinding(const void* address) {
  const std::optional<ElfModule> module = ElfModule::at(address);
  return module && isLanguageBinding(*module);
}

void openBackEnd(const char* mpiPath) {
  learnOfStart();  // another library's constructor may call MPI before ours has run
  void* const mpi = dlopen(mpiPath, RTLD_LAZY | RTLD_NOLOAD);
  static const Host host{kNames.size(),   kNames.data(),          mpi,         mpiPath,
                         ownPath.data(),  startFolder.data(),     findNext,    realDlsym(),
                         bypassingModule, isInLanguageBinding,    catchSignal, useSignalStacks,
                         hasSignalStack,  hasAnyLargeSignalStack, watchAborts, originalStderr};
  const std::string library = realPath(mpiPath);
  const std::string_view family = familyOf(mpi, mpiPath);
  std::string why;
  for (const support::InstalledBackEnd& backEnd : fittingBackEnds(family, library, mpi)) {
    void* const handle = dlopen((backEnd.folder + "/backend.so").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) why = std::string(" (") + dlerror() + ')';
    const auto open =
        reinterpret_cast<OpenBackEnd>(handle != nullptr ? realDlsym()(handle, kOpenBackEnd) : nullptr);
    if (open != nullptr && (opened = open(&host)) != nullptr) return;
  }
  recorder::markMpiSeen();
  recorder::sayOnce("back-end",
                    "no back end for " + library + why + "; the job runs untraced. " + adviceFor(family));
}

// The entry of a PMPI_ name asks at each call who is calling. Bindings that are loaded later go on with that.
void bindStraightToWrappers(const LoadedModules& modules, const BackEnd& backEnd) {
  const auto isProfiled = [](std::string_view name) { return name.starts_with("PMPI"); };
  for (const ElfModule& module : modules.all()) {
    if (!isLanguageBinding(module)) continue;
    for (const Reference& reference : module.references(isProfiled)) {
      const auto* const name = std::ranges::find(kNames, std::string_view(reference.name + 1));
      if (name == kNames.end() || !leadsTo(modules.own().function(reference.name), module, reference))
        continue;
      if (void* const target = backEnd.routeBinding(name - kNames.begin())) module.bind(reference, target);
    }
  }
}

// The program found the name only because mpitap is loaded, as when it tests a weak symbol.
int answerNo(int* flag) {
  *flag = 0;
  return 0;
}

int refuse() {
  constexpr int kOtherError = 15;
  return kOtherError;
}

Target routeUntraced(const std::string& name) {
  Target target{};
  withLoaderLock([&] {
    const LoadedModules modules;
    // A plugin's stubs must not be kept for an MPI that is loaded later.
    if (void* const found = modules.findAnywhere(name.c_str()))
      target = {found, modules.mpi() != nullptr || found == findNext(name.c_str())};
  });
  if (target.address != nullptr) return target;
  const bool isQuestion = name == "MPI_Initialized" || name == "MPI_Finalized";
  if (!isQuestion)
    recorder::sayOnce("absent", "the program called " + name + ", which no loaded library provides");
  return {isQuestion ? reinterpret_cast<void*>(&answerNo) : reinterpret_cast<void*>(&refuse), false};
}

}  // namespace

bool mayTrace() {
  static const bool may = !isSwitchedOff();
  return may;
}

const BackEnd* backEnd() {
  if (const BackEnd* const known = opened.load(std::memory_order_acquire)) [[likely]]
    return known;
  if (noBackEnd) return nullptr;
  const int before = errno;
  const support::KeepFloatState floatState;
  withLoaderLock([] {
    if (mpiFound) return;  // also for a constructor of what is being opened
    const LoadedModules modules;
    if (modules.mpi() == nullptr) return;
    mpiFound = true;
    rebindAll(modules);
    if (!isSwitchedOff()) openBackEnd(modules.mpi()->path());
    noBackEnd = opened == nullptr;
    if (!noBackEnd) bindStraightToWrappers(modules, *opened);
  });
  dlerror();  // our failed look-ups are not the program's
  errno = before;
  return opened;
}

Target route(std::size_t function, bool profiled, const void* caller) {
  const BackEnd* const known = backEnd();
  const Target target = known != nullptr ? known->route(function, profiled, caller) : Target{};
  return target.address != nullptr ? target
                                   : routeUntraced((profiled ? "P" : "") + std::string(kNames[function]));
}

Target routeFortran(std::size_t entry) {
  const BackEnd* const known = backEnd();
  Target target = routeUntraced(kFortranEntries[entry]);
  if (known != nullptr && target.lasting) target.address = known->wrapFortran(entry, target.address);
  return target;
}

// The start-up code that the compiler links into every module calls this hook of gprof's, if anyone defines
// it: after the module has been relocated, and before its constructors. Wrapping dlopen would be too late for
// those, and would change where it searches.
// NOLINTNEXTLINE(*-identifier-naming, *-reserved-identifier, cert-dcl*)
extern "C" [[gnu::visibility("default")]] void __gmon_start__() {
  rebindModuleAt(__builtin_return_address(0));
  if (const BackEnd* const known = opened) known->noteLoadedModule();
}

// AddressSanitizer refuses to start behind another library, lest that one replace malloc. This one does not.
// NOLINTNEXTLINE(*-identifier-naming, *-reserved-identifier, cert-dcl*)
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return recorder::kSanitizerOption;
}

}  // namespace mpitap::shim
