#include "collectors/python/stacks.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <unordered_map>

#include "collectors/own_memory.h"
#include "collectors/python/code.h"

namespace mpitap::collectors {
namespace {

using python::Activation;
using python::Address;
using python::valueAt;

constexpr int kTries = 4;
constexpr std::uint8_t kOwnedByGenerator = 1;
constexpr std::size_t kMostFrames = 1024;
constexpr std::size_t kMostThreads = 4096;  // a torn list may be a ring
constexpr std::size_t kMostCodes = 4096;
constexpr std::size_t kLongestText = 16 << 10;
constexpr std::size_t kLongestLineTable = 4 << 20;
// Before 3.12 a code object has no version, so a new one can have the address and header of a freed one.
constexpr unsigned kUsesWithoutVersion = 16;

// Where the C library keeps a thread's id, from the address that is its pthread_t.
std::size_t offsetOfTid() {
  std::array<int, 512> words{};
  readOwnMemory(pthread_self(), std::as_writable_bytes(std::span(words)));
  return (std::ranges::find(words, syscall(SYS_gettid)) - words.begin()) * sizeof(int);
}

// Whether a copy of a frame is of a call that has ended, or of a generator that has yielded. Neither knows
// its caller any longer.
bool hasLeft(Address frame, const python::Layout& layout) {
  const bool hasCaller = valueAt(frame + layout.frame.previous) != 0;
  if (!layout.hasFrameObjects())
    return !hasCaller && valueAt<std::uint8_t>(frame + layout.frame.owner) == kOwnedByGenerator;
  const Address references = valueAt(frame);
  return references == 0 || (!hasCaller && valueAt(frame + layout.frame.owner) != 0);
}

// The start of one of the interpreter's structures.
template <std::size_t Size>
struct Copy {
  std::array<std::byte, Size> bytes;

  bool read(Address from) { return readOwnMemory(from, bytes) == Size; }
  Address address() const { return reinterpret_cast<Address>(bytes.data()); }
  template <class Value = Address>
  Value at(std::size_t offset) const {
    return valueAt<Value>(address() + offset);
  }
};

using CodeHeader = Copy<python::kCodeBytes>;

Address readPointer(Address address) {
  Copy<sizeof(Address)> word{};
  return word.read(address) ? word.at(0) : 0;
}

std::optional<std::string> readBytes(Address address, std::size_t size, std::size_t most) {
  if (size > most) return std::nullopt;
  std::string bytes(size, '\0');
  if (readOwnMemory(address, std::as_writable_bytes(std::span(bytes))) != size) return std::nullopt;
  return bytes;
}

std::optional<std::string> readText(Address object, const python::Layout& layout) {
  Copy<python::kTextStateOffset + 1> header{};
  if (!header.read(object)) return std::nullopt;
  const auto characters = python::Characters::of(object, header.address(), layout);
  if (!characters) return "";
  const auto bytes = readBytes(characters->address, characters->bytes, kLongestText);
  return bytes ? std::optional(python::toUtf8(*bytes, characters->width)) : std::nullopt;
}

// Callers' frames lie just below their callees', so one read brings many.
class FrameWindow {
 public:
  // The address of a copy of the frame, or 0.
  Address copyOf(Address frame, std::size_t frameBytes) {
    if (frame < start_ || frame - start_ + frameBytes > size_) {
      start_ = frame & ~(kPage - 1);
      size_ = readOwnMemory(start_, std::span(bytes_).first(frame - start_ + frameBytes));
      if (frame - start_ + frameBytes > size_) return 0;
    }
    return reinterpret_cast<Address>(&bytes_[frame - start_]);
  }

 private:
  static constexpr Address kPage = 4096;
  std::array<std::byte, kPage + python::kFrameBytes> bytes_;
  Address start_ = 0;
  std::size_t size_ = 0;
};

}  // namespace

class PythonStacks::Reader {
 public:
  explicit Reader(const python::Interpreter& interpreter)
      : interpreter_(interpreter), layout_(interpreter.layout) {}

  Address interpreterAddress() const { return reinterpret_cast<Address>(interpreter_.thisThread); }
  bool isInEvaluator(Address address) const {
    return address - interpreter_.evaluator < interpreter_.evaluatorSize;
  }

  std::vector<PythonFrame> of(int tid, std::size_t most) {
    std::vector<PythonFrame> frames;
    for (int tries = 0; tries < kTries; ++tries) {
      const Address innermost = innermostFrameOf(tid);
      if (innermost == 0) break;
      if (walk(innermost, std::min(most, kMostFrames)) && describe(frames)) break;
      frames.clear();
    }
    return frames;
  }

 private:
  using ThreadState = Copy<python::kThreadBytes>;

  struct Code {
    CodeHeader header;
    PythonFrame frame;  // with the line of `offset`
    std::optional<std::ptrdiff_t> offset;
    std::string lineTable;
    unsigned uses = 0;
  };

  // 0 if the state is another thread's, or runs nothing.
  Address innermostFrameIn(const ThreadState& state, int tid) const {
    const Address id = state.at(layout_.thread.tid);
    if ((layout_.hasFrameObjects() ? copyOf<int>(id + offsetOfTid_) : static_cast<int>(id)) != tid) return 0;
    const Address frame = state.at(layout_.thread.frame);
    return layout_.thread.frameInCFrame ? readPointer(frame + *layout_.thread.frameInCFrame) : frame;
  }

  Address innermostFrameOf(int tid) {
    ThreadState state{};
    if (const auto known = threads_.find(tid); known != threads_.end()) {
      const Address frame = state.read(known->second) ? innermostFrameIn(state, tid) : 0;
      if (frame != 0) return frame;
      threads_.erase(known);
    }
    std::size_t steps = 0;
    for (Address interpreter = readPointer(interpreter_.runtime + layout_.interpreter.first);
         interpreter != 0 && ++steps < kMostThreads;
         interpreter = readPointer(interpreter + layout_.interpreter.next)) {
      for (Address thread = readPointer(interpreter + layout_.interpreter.firstThread);
           thread != 0 && ++steps < kMostThreads && state.read(thread);
           thread = state.at(layout_.thread.next)) {
        const Address frame = innermostFrameIn(state, tid);
        if (frame == 0) continue;
        if (threads_.size() >= kMostThreads) threads_.clear();
        threads_[tid] = thread;
        return frame;
      }
    }
    return 0;
  }

  bool walk(Address frame, std::size_t most) {
    activations_.clear();
    FrameWindow heap;
    FrameWindow elsewhere;  // generators' frames, and those on the C stack
    constexpr Address kNear = 64 << 10;
    const Address innermost = frame;
    for (std::size_t steps = 0; frame != 0 && activations_.size() < most; ++steps) {
      const Address copy = (innermost - frame < kNear ? heap : elsewhere).copyOf(frame, layout_.frameBytes());
      if (copy == 0 || steps > 2 * kMostFrames) return false;
      const Activation activation = Activation::at(copy, layout_);
      if (hasLeft(copy, layout_)) return false;
      if (activation.instruction != 0) activations_.push_back(activation);
      frame = activation.previous;
    }
    return true;
  }

  bool describe(std::vector<PythonFrame>& frames) {
    pieces_.clear();
    for (const Activation& activation : activations_)
      pieces_.push_back(
          {reinterpret_cast<void*>(activation.code), sizeof(CodeHeader)});  // NOLINT(*-int-to-ptr)
    headers_.resize(pieces_.size());
    const auto room = std::as_writable_bytes(std::span(headers_));
    if (gatherOwnMemory(pieces_, room) != room.size()) return false;
    frames.reserve(activations_.size());
    for (std::size_t i = 0; i < activations_.size(); ++i) {
      const CodeHeader& header = headers_[i];
      if (header.at(python::kTypeOffset) != interpreter_.codeType) return false;
      const int firstLine = header.at<int>(layout_.code.firstLine);
      if (python::isTrampoline(firstLine)) continue;
      // A frame that has not begun points just before its code.
      const std::ptrdiff_t offset = activations_[i].offset;
      if (!layout_.hasFrameObjects() &&
          offset + python::kInstructionSize > header.at(python::kLengthOffset) * python::kInstructionSize)
        return false;
      Code* const code = codeAt(activations_[i].code, header);
      if (code == nullptr) return false;
      if (code->offset != offset)
        code->frame.line = python::lineAt(code->lineTable, firstLine, offset, layout_).number;
      code->offset = offset;
      frames.push_back(code->frame);
    }
    return true;
  }

  // Compares the members from the type to the line table. The count of references before them changes as the
  // code runs, and so do some after them.
  bool isSame(const CodeHeader& one, const CodeHeader& other) const {
    const std::size_t size = layout_.code.lineTable + sizeof(Address) - python::kTypeOffset;
    return std::ranges::equal(std::span(one.bytes).subspan(python::kTypeOffset, size),
                              std::span(other.bytes).subspan(python::kTypeOffset, size));
  }

  Code* codeAt(Address address, const CodeHeader& header) {
    if (const auto known = codes_.find(address); known != codes_.end()) {
      Code& code = known->second;
      if (isSame(code.header, header) && (layout_.code.version || ++code.uses < kUsesWithoutVersion))
        return &code;
    }
    auto name = readText(header.at(layout_.code.name), layout_);
    auto file = readText(header.at(layout_.code.file), layout_);
    const Address table = header.at(layout_.code.lineTable);
    auto lines = readBytes(table + python::kBytesOffset, readPointer(table + python::kLengthOffset),
                           kLongestLineTable);
    // If the code is still alive, so was all that it refers to.
    CodeHeader after{};
    if (!name || !file || !lines || !after.read(address) || !isSame(header, after) || after.at(0) == 0)
      return nullptr;
    if (codes_.size() >= kMostCodes) codes_.clear();
    return &(codes_[address] = {header, {std::move(*name), std::move(*file), 0}, {}, std::move(*lines)});
  }

  const python::Interpreter& interpreter_;
  const python::Layout& layout_;
  std::size_t offsetOfTid_ = offsetOfTid();
  std::unordered_map<int, Address> threads_;
  std::unordered_map<Address, Code> codes_;
  std::vector<Activation> activations_;
  std::vector<iovec> pieces_;
  std::vector<CodeHeader> headers_;
};

std::unique_ptr<PythonStacks> PythonStacks::find() {
  const python::Interpreter* const interpreter = python::Interpreter::find();
  if (interpreter == nullptr) return nullptr;
  return std::unique_ptr<PythonStacks>(new PythonStacks(std::make_unique<Reader>(*interpreter)));
}

PythonStacks::PythonStacks(std::unique_ptr<Reader> reader) : reader_(std::move(reader)) {}
PythonStacks::~PythonStacks() = default;

bool PythonStacks::isInEvaluator(std::uintptr_t address) const { return reader_->isInEvaluator(address); }

std::uintptr_t PythonStacks::interpreterAddress() const { return reader_->interpreterAddress(); }

std::vector<PythonFrame> PythonStacks::of(int tid, std::size_t most) { return reader_->of(tid, most); }

}  // namespace mpitap::collectors
