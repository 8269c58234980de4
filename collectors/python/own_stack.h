// The calling thread's Python stack. It needs no GIL: only this thread changes its frames, each frame keeps
// its code alive, and a code object's names and lines never change.
#pragma once

#include <cstdint>
#include <string>

#include "collectors/python/interpreter.h"
#include "collectors/python/stacks.h"

namespace mpitap::collectors::python {

// 0 if the thread runs no Python. Also once the interpreter shuts down, as it then frees the frames of
// threads that still run.
inline Address innermostOwnFrame(const Interpreter& interpreter) {
  const Address thread = interpreter.thisThread();
  if (thread == 0 || interpreter.isFinalizing() != 0) return 0;
  const auto& layout = interpreter.layout.thread;
  const Address frame = valueAt(thread + layout.frame);
  return layout.frameInCFrame ? valueAt(frame + *layout.frameInCFrame) : frame;
}

// The line is 0 for code that has no source.
PythonFrame describe(const Activation& activation, const Layout& layout);

// Tells whether the code at an address is still what it was. A freed code object's address is soon reused,
// and so are those of its names.
class CodeIdentity {
 public:
  CodeIdentity(const Activation& activation, const Layout& layout);

  bool matches(Address code, const Layout& layout) const {
    if (code != code_) return false;
    return version_ != 0 ? valueAt<std::uint32_t>(code + *layout.code.version) == version_
                         : hasSameSource(layout);
  }

 private:
  bool hasSameSource(const Layout& layout) const;

  Address code_;
  std::uint32_t version_ = 0;  // 0 before 3.12, and when the interpreter has run out of them
  int firstLine_;
  std::string name_, file_;  // as the interpreter stores them
  std::size_t tableSize_ = 0;
  std::size_t tableStart_ = 0;
  std::string table_;  // the part that leads up to the instruction
};

}  // namespace mpitap::collectors::python
