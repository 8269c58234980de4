#include "shim/preload/lookup.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>

#include "shim/preload/processor.h"

namespace mpitap::shim {
namespace {

// Serial stubs of MPI have no profiling interface, and layers over it define none.
constexpr const char* kOnlyInMpi = "PMPI_Comm_split_type";

bool isMpitap(const ElfModule& module) { return module.function("mpitap_phase") != nullptr; }

}  // namespace

// A sanitizer calls this before it can serve malloc or a lock.
Dlsym realDlsym() {
  static constinit std::atomic<Dlsym> real = nullptr;
  if (real == nullptr) real = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", kFirstGlibc));
  return real;
}

void* findNext(const char* name) {
  using FindNext = void* (*)(const char*);
  if (const std::string_view text = name;
      text.starts_with("MPI") || text.starts_with("PMPI") || text.starts_with("mpi_")) {
    // No guard of the compiler's, which a thread that holds the loader's lock might wait for.
    static constinit std::atomic<FindNext> ofLaterCopy = nullptr;
    static constinit std::atomic<bool> looked = false;
    if (!looked) ofLaterCopy = reinterpret_cast<FindNext>(findNext("mpitap_find_next"));
    looked = true;
    if (const FindNext later = ofLaterCopy) return later(name);
  }
  void* volatile const found = realDlsym()(RTLD_NEXT, name);  // no tail call: "next" counts from the caller
  return found;
}

// NOLINTNEXTLINE(*-identifier-naming)
extern "C" [[gnu::visibility("default")]] void* mpitap_find_next(const char* name) { return findNext(name); }

bool isBehindAnotherCopy() {
  bool isBehind = false;
  whileModulesStay([&] {
    const std::vector<ElfModule> modules = ElfModule::all();
    const auto first = std::ranges::find_if(modules, isMpitap);
    isBehind = first != modules.end() && !first->contains(reinterpret_cast<const void*>(&findNext));
  });
  return isBehind;
}

LoadedModules::LoadedModules() {
  whileModulesStay([this] {
    modules_ = ElfModule::all();
    for (const ElfModule& module : modules_) {
      if (module.contains(reinterpret_cast<const void*>(&findNext))) {
        own_ = &module;
      } else if (mpi_ == nullptr && own_ != nullptr && module.function(kOnlyInMpi) != nullptr &&
                 !isMpitap(module)) {
        mpi_ = &module;
      }
    }
  });
}

LoadedModules::Scope LoadedModules::withAllNeeded(const ElfModule& root) const {
  Scope scope{&root};
  for (std::size_t done = 0; done < scope.size(); ++done) {
    for (const std::string_view name : scope[done]->needed()) {
      const auto library =
          std::ranges::find_if(modules_, [&](const ElfModule& module) { return module.isNamed(name); });
      if (library != modules_.end() && std::ranges::count(scope, &*library) == 0) scope.push_back(&*library);
    }
  }
  return scope;
}

// Whatever brought a module in was loaded before it.
LoadedModules::Scope LoadedModules::localScopeOf(const ElfModule& module) const {
  const ElfModule* root = &*std::ranges::find(modules_, module);
  for (const ElfModule* earlier = root; earlier != modules_.data();) {
    if ((--earlier)->needs(*root)) root = earlier;
  }
  return withAllNeeded(*root);
}

void* LoadedModules::find(const Scope& scope, const char* name) const {
  for (const ElfModule* const module : scope) {
    if (void* const found = module != own_ ? module->function(name) : nullptr) return found;
  }
  return nullptr;
}

bool LoadedModules::hasMpi(const Scope& scope) const { return isInMpi(find(scope, kOnlyInMpi)); }

void* LoadedModules::findAnywhere(const char* name) const {
  if (void* const next = findNext(name)) return next;
  for (const ElfModule& module : std::span(own_ + 1, modules_.data() + modules_.size())) {
    void* const found = module.function(name);
    if (found != nullptr && !isMpitap(module) && (mpi_ == nullptr || hasMpi(localScopeOf(module))))
      return found;
  }
  return nullptr;
}

}  // namespace mpitap::shim
