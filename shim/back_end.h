// What the preloaded library and a back end know of each other.
#pragma once

#include <csignal>
#include <cstddef>

#include "recorder/output/messages.h"

namespace mpitap::shim {

struct CaughtSignal {
  int number;
  const siginfo_t* info;  // this and the context may be null
  const void* context;
  bool isFault;           // raised by an instruction
  bool isFatal;           // the program has no handler for it
  bool isMended = false;  // the same fault again, after the program's handler has returned
};

// Runs in the handler. Returns whether the signal is dealt with, so that the program is not to see it.
using SignalFilter = bool (*)(const CaughtSignal& signal);

struct Host {
  std::size_t functionCount;  // these two come first in every version, so that a stale back end can tell
  const char* const* names;   // by function
  void* mpi;                  // dlopen's handle
  const char* mpiPath;
  const char* libraryPath;  // of libmpitap.so
  const char* startFolder;  // the process's, before any chdir
  // The definition that the program would have got without mpitap; null if it has none.
  void* (*next)(const char* name);
  // The C library's dlsym. The preloaded one would answer with mpitap's own entries.
  void* (*lookUp)(void* handle, const char* name);
  // A module whose calls go straight to MPI; null if there is none. A search takes the loader's lock.
  const char* (*bypassingModule)(bool search);
  bool (*isInLanguageBinding)(const void* address);
  // See signals.h.
  void (*catchSignal)(int number, SignalFilter filter);
  // See signal_stacks.h.
  void (*useSignalStacks)(void (*beforeLoss)());
  bool (*hasSignalStack)(int tid);
  bool (*hasAnyLargeSignalStack)(int tid);
  // See aborts.h.
  void (*watchAborts)(void (*tell)(bool isCertain));
  recorder::FileIdentity originalStderr;
};

struct Target {
  void* address;
  bool lasting;  // right for every caller, so the entry may jump there from now on
};

struct BackEnd {
  // Where a call of a function goes, made by its MPI_ or its PMPI_ name.
  Target (*route)(std::size_t function, bool profiled, const void* caller);
  // Where a language binding's calls of a PMPI_ name go. Null if the function has no wrapper.
  void* (*routeBinding)(std::size_t function);
  // Where a call of one of kFortranEntries goes.
  void* (*wrapFortran)(std::size_t entry, void* real);
  void (*markPhase)(const char* name);
  void (*atExit)();
  // Whether MPI was started through this back end.
  bool (*hasSeenStart)();
  // A library has been loaded, and its constructors are about to run.
  void (*noteLoadedModule)();
};

// Null if the back end does not fit.
using OpenBackEnd = const BackEnd* (*)(const Host* host);
constexpr const char* kOpenBackEnd = "mpitap_open_back_end";

}  // namespace mpitap::shim
