// Where in its Python script a thread stands.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>

#include "collectors/python/own_stack.h"

namespace mpitap::recorder {

// Whether the library calls MPI for a script whose frames we can read: mpi4py, or libffi for ctypes. Tells
// the user if mpi4py runs in a Python that we do not know. Belongs inside slowPath().
bool callsForScript(std::string_view libraryPath);

// One thread's view of the process's journal::ScriptFrame definitions.
class ScriptPaths {
 public:
  // Fills in the ids of the thread's frames, innermost first. Gives none if it runs no Python.
  std::span<std::uint32_t> current(std::span<std::uint32_t> ids);

 private:
  struct Place {
    collectors::python::CodeIdentity code;
    std::uint32_t id;  // 0 if there are too many
    bool passedOver;
  };

  const Place* learn(const collectors::python::Activation& activation,
                     const collectors::python::Layout& layout);

  std::unordered_map<collectors::python::Address, Place> byInstruction_;
  // The last of those that was looked up. mpi4py makes several calls for each of the script's.
  collectors::python::Address lastInstruction_ = 0;
  const Place* last_ = nullptr;
  const collectors::python::Interpreter* interpreter_ = nullptr;
};

}  // namespace mpitap::recorder
