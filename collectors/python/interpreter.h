// The CPython in this process, and where its structures keep what a stack needs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

namespace mpitap::collectors::python {

using Address = std::uintptr_t;

// Offsets in bytes, with CPython's names for the members.
struct Layout {
  // Before 3.11 a frame is an object, which holds the number of its instruction; a thread's state has no id
  // of the kernel's; and each version has its own form of line table.
  enum Era : std::uint8_t { Python39, Python310, Python311OrLater };

  struct {
    std::size_t first;  // _PyRuntime.interpreters.head
    std::size_t next;
    std::size_t firstThread;  // threads.head
  } interpreter;
  struct {
    std::size_t next;
    std::size_t tid;    // native_thread_id; before 3.11, thread_id
    std::size_t frame;  // current_frame; before 3.13, cframe
    std::optional<std::size_t> frameInCFrame;
  } thread;
  struct {
    std::size_t previous;
    std::size_t code;         // f_executable
    std::size_t instruction;  // instr_ptr; before 3.11, f_lasti
    std::size_t owner;        // before 3.11, f_gen
  } frame;
  struct {
    std::size_t file;  // co_filename
    std::size_t name;  // co_qualname; before 3.11, co_name
    std::size_t lineTable;
    std::size_t firstLine;
    std::size_t instructions;  // co_code_adaptive; in any version, the size of the object without them
    std::optional<std::size_t> version;
  } code;
  struct {
    std::size_t ascii;  // where the characters begin
    std::size_t other;
  } text;
  Era era = Python311OrLater;

  bool hasFrameObjects() const { return era != Python311OrLater; }
  std::size_t frameBytes() const {
    return hasFrameObjects()
               ? frame.instruction + sizeof(int)
               : std::max(std::max({frame.previous, frame.code, frame.instruction}) + sizeof(Address),
                          frame.owner + 1);
  }
};

// These are the same in all versions.
constexpr std::size_t kTypeOffset = 8;     // ob_type
constexpr std::size_t kLengthOffset = 16;  // of strings, bytes and code
constexpr std::size_t kBytesOffset = 32;   // ob_sval
constexpr std::size_t kTextStateOffset = 32;
constexpr std::size_t kInstructionSize = 2;

// All members in a Layout lie within this many bytes of their structure's start.
constexpr std::size_t kThreadBytes = 256;
constexpr std::size_t kFrameBytes = 112;
constexpr std::size_t kCodeBytes = 144;

template <class Value = Address>
Value valueAt(Address address) {
  Value value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);  // NOLINT(*-int-to-ptr)
  return value;
}

// One call of a Python function.
struct Activation {
  Address previous;
  Address code;           // 0 for a frame that only marks an entry into the interpreter
  Address instruction;    // stands for this place in this code
  std::ptrdiff_t offset;  // of the instruction, in bytes; negative before the first

  // `frame` is a _PyInterpreterFrame or PyFrameObject, or a copy of one.
  static Activation at(Address frame, const Layout& layout) {
    constexpr std::uint8_t kOwnedByInterpreter = 3;
    constexpr Address kTagBits = 3;
    const Address previous = valueAt(frame + layout.frame.previous);
    const Address code = valueAt(frame + layout.frame.code) & ~kTagBits;
    if (layout.hasFrameObjects()) {
      const std::ptrdiff_t offset = std::ptrdiff_t{valueAt<int>(frame + layout.frame.instruction)} *
                                    (layout.era == Layout::Python39 ? 1 : std::ptrdiff_t{kInstructionSize});
      return {previous, code, code + (static_cast<Address>(offset) << 40), offset};
    }
    if (valueAt<std::uint8_t>(frame + layout.frame.owner) >= kOwnedByInterpreter) return {previous, 0, 0, 0};
    const Address instruction = valueAt(frame + layout.frame.instruction);
    return {previous, code, instruction,
            static_cast<std::ptrdiff_t>(instruction - code - layout.code.instructions)};
  }
};

struct Interpreter {
  // Null unless a version whose layout we know runs here. It asks the dynamic loader until it has found one.
  static const Interpreter* find();
  // Such as "3.10.4", of any Python that runs here; empty if none does.
  static std::string version();

  Layout layout;
  Address runtime;
  Address codeType;
  // Neither needs the GIL.
  Address (*thisThread)();
  int (*isFinalizing)();
  // The function that runs a script's frames.
  Address evaluator = 0;
  std::size_t evaluatorSize = 0;
};

}  // namespace mpitap::collectors::python
