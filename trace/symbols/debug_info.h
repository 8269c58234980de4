// One program or library on disk, read through libdw.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "journal/format/definitions.h"
#include "trace/job.h"

namespace mpitap::trace {

class DebugInfo {
 public:
  // Opens the module at its recorded path, or its namesake in `extraFolder`, if that is the very build
  // that ran; otherwise null. Separate debug files are looked for in the usual places and in that folder.
  static std::unique_ptr<DebugInfo> open(const journal::Module& module,
                                         const std::filesystem::path& extraFolder);
  ~DebugInfo();

  bool hasLines() const;
  // The symbol, file and line of the call that returns to this address; then those of the calls that it is
  // inlined into. Never empty.
  std::vector<Frame> describe(std::uint64_t returnAddress);
  // The same for the jump by which that call's callee went on to `function`; empty if there is none. If its
  // line is not known, there is one frame, with the functions that may have jumped: "pack|unpack".
  std::vector<Frame> describeTailCall(std::uint64_t returnAddress, const std::string& function);

  // A return address, and the MPI function that was called.
  using Call = std::pair<std::uint64_t, std::string>;
  // For those to which describe() gives a line that is not theirs: the true one, or 0.
  std::map<std::uint64_t, int> correctLines(const std::vector<Call>& calls);

  // What the look-ups so far have lacked. Each text follows the module's path.
  std::vector<std::string> remarks() const;

 private:
  struct State;
  explicit DebugInfo(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace mpitap::trace
