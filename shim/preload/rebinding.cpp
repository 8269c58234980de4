#include "shim/preload/rebinding.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <new>

#include "shim/preload/loader_lock.h"

namespace mpitap::shim {
namespace {

std::atomic<bool> started = false;
std::atomic<const char*> firstBypass = nullptr;

bool isMpiName(std::string_view name) { return name.starts_with("MPI") || name.starts_with("PMPI"); }
bool isFortranName(std::string_view name) { return name.starts_with("mpi_"); }
bool isRebound(std::string_view name) { return isMpiName(name) || isFortranName(name) || name == "dlsym"; }

void noteBypass(const ElfModule& module) {
  if (firstBypass == nullptr) firstBypass = strdup(*module.path() != 0 ? module.path() : "the program");
}

// Leaves errno and dlerror as the program expects them. Without memory, the loader's choice stands.
void unnoticed(auto work) {
  const int before = errno;
  try {
    work();
  } catch (const std::bad_alloc&) {
    errno = before;
  }
  dlerror();
  errno = before;
}

// Whether a call of the entry for `name` ends at `target`, and not at a layer or stubs in the global scope.
bool entryLeadsTo(const char* name, const void* target) {
  const void* const next = findNext(name);
  return next == nullptr || next == target;
}

// Until its first call, a reference points into the module's own table of calls.
bool isUndecided(const void* entry, const ElfModule& module, const Reference& reference) {
  return reference.kind == Reference::Call && module.contains(*reference.slot) &&
         *reference.slot != module.function(reference.name) &&
         realDlsym()(RTLD_DEFAULT, reference.name) == entry;
}

class Rebinder {
 public:
  Rebinder(const LoadedModules& modules, const ElfModule& module)
      : modules_(modules), module_(module), scope_(modules.localScopeOf(module)) {}

  void rebind(const Reference& reference) const {
    void* const entry = modules_.own().function(reference.name);
    if (entry == nullptr) return;
    void* const local = modules_.find(scope_, reference.name);
    void* const bound = *reference.slot;
    const bool undecided = bound != local && isUndecided(entry, module_, reference);
    if (local != nullptr && isTraced(reference.name, local)) {
      if (bound == local || undecided) bringIn(reference, entry, local);
    } else if ((bound == entry || undecided) && findNext(reference.name) == nullptr) {
      giveBack(reference, local);
    }
  }

 private:
  bool isTraced(std::string_view name, const void* local) const {
    if (isMpiName(name)) return modules_.isInMpi(local);
    return !isFortranName(name) || modules_.hasMpi(scope_);
  }

  void bringIn(const Reference& reference, void* entry, const void* local) const {
    if (&module_ == modules_.mpi()) return;
    if (entryLeadsTo(reference.name, local)) {
      module_.bind(reference, entry);
    } else if (*reference.slot == local && reference.kind != Reference::Variable &&
               isMpiName(reference.name)) {
      noteBypass(module_);
    }
  }

  // Programs such as mpi4py test weak references to learn which functions their MPI has.
  void giveBack(const Reference& reference, void* local) const {
    const bool absent = local == nullptr && reference.weak && reference.kind == Reference::Address &&
                        modules_.findAnywhere(reference.name) == nullptr;
    if (local != nullptr || absent) module_.bind(reference, local);
  }

  const LoadedModules& modules_;
  const ElfModule& module_;
  LoadedModules::Scope scope_;
};

void rebind(const LoadedModules& modules, const ElfModule& module) {
  const std::vector<Reference> references = module.references(isRebound);
  if (references.empty() || &module == &modules.own()) return;
  const Rebinder rebinder(modules, module);
  for (const Reference& reference : references) rebinder.rebind(reference);
}

// The program must not find a function only because this library has an entry for it. The global scope lacks
// this one, so the answer is the caller's own, or none.
void* findOutsideGlobalScope(void* handle, const char* name, const void* caller) {
  void* found = nullptr;
  const auto search = [&] {
    const LoadedModules modules;
    const auto asker =
        std::ranges::find_if(modules.all(), [&](const ElfModule& module) { return module.contains(caller); });
    if (handle != RTLD_DEFAULT || asker == modules.all().end()) return;
    found = modules.find(modules.localScopeOf(*asker), name);
    if (modules.isInMpi(found)) found = modules.own().function(name);
  };
  unnoticed([&] { withLoaderLock(search); });
  return found != nullptr ? found : findNext(name);  // which fails, and tells dlerror so
}

void* ownEntry(const char* name) { return ElfModule::at(&started)->function(name); }

void* findMpiFunction(void* handle, const char* name) {
  const void* const caller = __builtin_return_address(0);
  void* found = realDlsym()(handle, name);
  if (found == nullptr) return nullptr;
  if (found == ownEntry(name))
    return findNext(name) != nullptr ? found : findOutsideGlobalScope(handle, name, caller);
  const auto redirect = [&] {
    const LoadedModules modules;
    void* const entry = modules.own().function(name);
    if (entry == nullptr || !modules.isInMpi(found) || modules.isInMpi(caller)) return;
    if (entryLeadsTo(name, found)) return void(found = entry);
    // A layer below this library may find its way to MPI like this.
    const std::optional<ElfModule> asker = ElfModule::at(caller);
    if (asker && asker->function(name) == nullptr) noteBypass(*asker);
  };
  unnoticed([&] { withLoaderLock(redirect); });
  return found;
}

void findBypasses() {
  const LoadedModules modules;
  for (const ElfModule& module : modules.all()) {
    for (const Reference& reference : module.references(isMpiName)) {
      if (&module != modules.mpi() && reference.kind != Reference::Variable &&
          modules.isInMpi(*reference.slot) && modules.own().function(reference.name) != nullptr) {
        noteBypass(module);
      }
    }
  }
}

}  // namespace

void startRedirectingDlsym() { started = true; }

void rebindModuleAt(const void* address) {
  unnoticed([address] {
    const std::optional<ElfModule> loaded = ElfModule::at(address);
    if (!loaded || loaded->references(isRebound).empty()) return;
    const LoadedModules modules;
    for (const ElfModule& module : modules.all()) {
      if (module == *loaded) rebind(modules, module);
    }
  });
}

void rebindAll(const LoadedModules& modules) {
  for (const ElfModule& module : modules.all()) rebind(modules, module);
}

bool leadsTo(const void* entry, const ElfModule& module, const Reference& reference) {
  return reference.kind != Reference::Variable &&
         (*reference.slot == entry || isUndecided(entry, module, reference));
}

Dlsym chooseDlsym(const void* handle, const char* name) {
  if (!started || name == nullptr || handle == RTLD_NEXT || !isRebound(name)) return realDlsym();
  if (handle != RTLD_DEFAULT && isMpiName(name)) return findMpiFunction;
  return ownEntry(name) != nullptr && findNext(name) == nullptr ? findMpiFunction : realDlsym();
}

const char* bypassingModule(bool search) {
  if (search) unnoticed([] { whileModulesStay(findBypasses); });
  return firstBypass;
}

}  // namespace mpitap::shim
