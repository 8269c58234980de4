// The Python stacks of other threads. It reads them through the kernel, so it cannot fault, and it takes no
// lock of Python or of the dynamic loader.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace mpitap::collectors {

struct PythonFrame {
  std::string function;  // qualified, such as "Solver.step"; before Python 3.11, just "step"
  std::string file;
  int line;
};

// For one thread's use at a time.
class PythonStacks {
 public:
  // Null unless a known CPython runs in this process. It asks the dynamic loader.
  static std::unique_ptr<PythonStacks> find();
  ~PythonStacks();

  // A code address in the module that holds the interpreter.
  std::uintptr_t interpreterAddress() const;
  // Whether the address is in the function that runs a script's frames.
  bool isInEvaluator(std::uintptr_t address) const;

  // Innermost first. Empty if that kernel thread runs no Python, or its stack changed under each try.
  std::vector<PythonFrame> of(int tid, std::size_t most);

 private:
  class Reader;
  explicit PythonStacks(std::unique_ptr<Reader> reader);

  std::unique_ptr<Reader> reader_;
};

}  // namespace mpitap::collectors
