// Where a name leads without mpitap.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "shim/preload/elf_module.h"

namespace mpitap::shim {

// The C library's dlsym, which this library hides.
using Dlsym = void* (*)(void* handle, const char* name);
Dlsym realDlsym();

// In the global scope, after this library. For MPI's names, that is after all copies of it.
void* findNext(const char* name);

// A user's own copy of mpitap may be preloaded beside the site's. The first one traces.
bool isBehindAnotherCopy();

// The function that one of this library's stands before: the C library's, or a sanitizer's. Ours may be
// called before any constructor has run.
template <class Function>
class NextFunction {
 public:
  explicit constexpr NextFunction(const char* name) : name_(name) {}

  Function* get() {
    if (function_ == nullptr) function_ = reinterpret_cast<Function*>(findNext(name_));
    return function_;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

// The modules that are loaded at one moment. Use it within withLoaderLock or whileModulesStay.
class LoadedModules {
 public:
  LoadedModules();

  const std::vector<ElfModule>& all() const { return modules_; }
  const ElfModule& own() const { return *own_; }
  // The MPI that is traced: the first that was loaded. Null if there is none.
  const ElfModule* mpi() const { return mpi_; }
  bool isInMpi(const void* address) const { return mpi_ != nullptr && mpi_->contains(address); }

  // What a module sees beside the global scope: the library that was opened with dlopen and brought it in,
  // then all that this needs, breadth first.
  using Scope = std::vector<const ElfModule*>;
  Scope localScopeOf(const ElfModule& module) const;
  void* find(const Scope& scope, const char* name) const;
  bool hasMpi(const Scope& scope) const;

  // Also finds what was opened with RTLD_LOCAL, as Python opens MPI. Once there is an MPI, serial stubs
  // that stand beside it do not count.
  void* findAnywhere(const char* name) const;

  LoadedModules(const LoadedModules&) = delete;
  LoadedModules& operator=(const LoadedModules&) = delete;
  ~LoadedModules() = default;

 private:
  Scope withAllNeeded(const ElfModule& root) const;

  std::vector<ElfModule> modules_;
  const ElfModule* own_ = nullptr;
  const ElfModule* mpi_ = nullptr;
};

}  // namespace mpitap::shim
