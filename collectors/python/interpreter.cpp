#include "collectors/python/interpreter.h"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <string_view>

namespace mpitap::collectors::python {
namespace {

constexpr Layout kPython39{.interpreter = {32, 0, 8},
                           .thread = {8, 176, 24, std::nullopt},
                           .frame = {24, 32, 104, 96},
                           .code = {104, 112, 120, 40, 176, std::nullopt},
                           .text = {48, 72},
                           .era = Layout::Python39};
constexpr Layout kPython310{.interpreter = kPython39.interpreter,
                            .thread = kPython39.thread,
                            .frame = {24, 32, 96, 88},
                            .code = kPython39.code,
                            .text = kPython39.text,
                            .era = Layout::Python310};
constexpr Layout kPython311{.interpreter = {40, 0, 16},
                            .thread = {8, 160, 56, 8},
                            .frame = {48, 32, 56, 69},
                            .code = {112, 128, 136, 72, 184, std::nullopt},
                            .text = {48, 72}};
constexpr Layout kPython312{.interpreter = {40, 0, 72},
                            .thread = {8, 144, 56, 0},
                            .frame = {8, 0, 56, 70},
                            .code = {112, 128, 136, 68, 192, 92},
                            .text = {40, 56}};

// From 3.13 on, _PyRuntime begins with _Py_DebugOffsets, which gives the layout of this very build. That
// table itself changes with each version: these are the numbers of its words at which its parts begin.
struct DebugOffsets {
  unsigned minorVersion;
  std::size_t thread, tid, frame, code;
};
constexpr std::array kDebugOffsets{DebugOffsets{13, 19, 25, 28, 34}, DebugOffsets{14, 22, 28, 31, 39},
                                   DebugOffsets{15, 22, 31, 39, 47}};

std::optional<Layout> describedLayout(Address runtime, unsigned minorVersion) {
  const auto word = [runtime](std::size_t index) { return valueAt(runtime + index * sizeof(Address)); };
  const auto* const part = std::ranges::find(kDebugOffsets, minorVersion, &DebugOffsets::minorVersion);
  const auto cookie = valueAt<std::array<char, 8>>(runtime);
  if (part == kDebugOffsets.end() || std::string_view(cookie.data(), cookie.size()) != "xdebugpy")
    return std::nullopt;
  // Without the GIL, objects have another header, and each thread runs its own copy of the instructions.
  if (const bool freeThreaded = word(2) != 0; freeThreaded) return std::nullopt;
  return Layout{
      .interpreter = {word(5), word(8), word(9)},
      .thread = {word(part->thread + 2), word(part->tid), word(part->thread + 4), std::nullopt},
      .frame = {word(part->frame + 1), word(part->frame + 2), word(part->frame + 3), word(part->frame + 5)},
      .code = {word(part->code + 1), word(part->code + 3), word(part->code + 4), word(part->code + 5),
               word(part->code + 9), kPython312.code.version},
      .text = kPython312.text};
}

// A build with unusual options may have larger objects.
bool fits(const Layout& layout, Address codeType) {
  constexpr std::size_t kBasicSizeOffset = 32;
  const auto& thread = layout.thread;
  const auto& code = layout.code;
  return valueAt(codeType + kBasicSizeOffset) == code.instructions &&
         std::max({thread.next, thread.tid, thread.frame}) + sizeof(Address) <= kThreadBytes &&
         layout.frameBytes() <= kFrameBytes &&
         std::max({code.file, code.name, code.lineTable, code.firstLine}) + sizeof(Address) <= kCodeBytes;
}

template <class Value = Address>
Value symbol(const char* name) {
  void* const found = dlsym(RTLD_DEFAULT, name);
  if (found == nullptr) dlerror();  // the program must not find our error
  return reinterpret_cast<Value>(found);
}

std::optional<Layout> layoutOf(unsigned minorVersion, Address runtime) {
  switch (minorVersion) {
    case 9: return kPython39;
    case 10: return kPython310;
    case 11: return kPython311;
    case 12: return kPython312;
    default: return describedLayout(runtime, minorVersion);
  }
}

std::optional<Interpreter> lookUp() {
  const std::string version = Interpreter::version();
  if (!version.starts_with("3.")) return std::nullopt;
  const auto minor = static_cast<unsigned>(std::strtoul(&version[2], nullptr, 10));
  Interpreter found{.runtime = symbol("_PyRuntime"),
                    .codeType = symbol("PyCode_Type"),
                    .thisThread = symbol<Address (*)()>("PyGILState_GetThisThreadState"),
                    .isFinalizing = symbol<int (*)()>(minor < 13 ? "_Py_IsFinalizing" : "Py_IsFinalizing")};
  if (found.runtime == 0 || found.codeType == 0 || found.thisThread == nullptr ||
      found.isFinalizing == nullptr)
    return std::nullopt;
  const std::optional<Layout> layout = layoutOf(minor, found.runtime);
  if (!layout || !fits(*layout, found.codeType)) return std::nullopt;
  found.layout = *layout;
  void* const evaluator = symbol<void*>("_PyEval_EvalFrameDefault");
  Dl_info place{};
  void* entry = nullptr;
  if (dladdr1(evaluator, &place, &entry, RTLD_DL_SYMENT) != 0 && entry != nullptr) {
    found.evaluator = reinterpret_cast<Address>(evaluator);
    found.evaluatorSize = static_cast<const Elf64_Sym*>(entry)->st_size;
  }
  return found;
}

}  // namespace

// No lock: a thread inside dlopen holds the loader's, and may call MPI.
const Interpreter* Interpreter::find() {
  static constinit std::atomic<const Interpreter*> known = nullptr;
  if (known == nullptr) {
    if (const auto found = lookUp()) known = new Interpreter(*found);
  }
  return known;
}

std::string Interpreter::version() {
  const auto describe = symbol<const char* (*)()>("Py_GetVersion");
  if (describe == nullptr) return {};
  const std::string text = describe();
  return text.substr(0, text.find(' ')) + (text.find("free-thread") != std::string::npos ? "t" : "");
}

}  // namespace mpitap::collectors::python
