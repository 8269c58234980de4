// Whose code an address lies in.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "journal/format/definitions.h"

namespace mpitap::recorder {

enum class Origin : std::uint8_t {
  Program,
  Script,    // mpi4py or ctypes, calling for a Python script
  Binding,   // MPI's Fortran or C++ interface, calling on the program's behalf or its own
  Mpi,       // MPI itself, or the back end
  Callback,  // MPI, but not by name: a callback of the program ended in a tail call
  Tool,      // the replayer: its PMPI_ calls are its own
  Layer,     // a library that defines MPI's functions again, as other tools do
};

// Whether the library is a part of MPI that programs do not call by name.
bool isMpiComponent(std::string_view path);
// Whether a program's call of MPI goes through it. The path has no links.
bool isMpiEntrance(std::string_view path);

struct ModulePaths {
  std::string mpiLibrary;
  std::string toolFolder;  // of mpitap's back ends
  bool (*isInLanguageBinding)(const void* address) = [](const void*) { return false; };
  std::set<std::uintptr_t> layers;  // by their load bias
};
void setModulePaths(ModulePaths paths);

// Takes no lock for an address that it has seen lately.
Origin originOf(const void* returnAddress);
// Only for such an address.
std::optional<Origin> recentOriginOf(const void* returnAddress);

// A library may be loaded where another has been unloaded. Then this raises codeGeneration(), and all that is
// remembered of addresses is out of date.
void noteLoadedModule();
std::uint32_t codeGeneration();

// Defines the module in the journal the first time.
journal::Frame frameOf(const void* returnAddress);

// The exported function that holds the address; empty if none does.
std::string symbolOf(const void* returnAddress);

}  // namespace mpitap::recorder
