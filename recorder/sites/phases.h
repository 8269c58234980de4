// The names of a process's phases.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace mpitap::recorder {

// One thread's view of them. A name that it has used lately takes no lock.
class PhaseNames {
 public:
  // Defines the phase the first time; 0 if that fails. A program that numbers its steps has names without
  // end, so past a limit all new ones are one phase.
  std::uint32_t idOf(std::string_view name);

 private:
  struct Named {
    std::string_view name;  // the process's copy, which stays
    std::uint32_t id = 0;
  };

  static Named define(std::string_view name);

  std::array<Named, 256> recent_{};
};

}  // namespace mpitap::recorder
