#include "recorder/sites/script_paths.h"

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

#include "recorder/output/output.h"
#include "recorder/thread/slow_path.h"

namespace mpitap::recorder {
namespace {

namespace python = collectors::python;

// A script may generate code without end.
constexpr std::size_t kMostScriptPlaces = 50'000;
constexpr std::size_t kMostCachedPlaces = 10'000;

// What stands between a script and MPI, or only starts the script or a thread.
bool isPlumbing(std::string_view file) {
  return file.starts_with("<frozen ") || file.find("-packages/mpi4py/") != std::string_view::npos ||
         ((file.ends_with("/threading.py") || file.ends_with("/runpy.py")) &&
          file.find("/python3") != std::string_view::npos);
}

std::uint32_t defineScriptFrame(const collectors::PythonFrame& frame, std::uint32_t instruction) {
  static std::mutex mutex;
  static auto& ids = *new std::map<std::tuple<std::uint32_t, int, std::string, std::string>, std::uint32_t>;
  std::tuple key{instruction, frame.line, frame.function, frame.file};
  const std::lock_guard lock(mutex);
  if (const auto known = ids.find(key); known != ids.end()) return known->second;
  if (ids.size() >= kMostScriptPlaces) {
    static bool said = false;
    if (!std::exchange(said, true)) {
      output().remark("script-frames", "MPI is called from more than " + std::to_string(kMostScriptPlaces) +
                                           " places in Python: calls from new ones have no line");
    }
    return 0;
  }
  const auto id = static_cast<std::uint32_t>(ids.size() + 1);
  ids.emplace(std::move(key), id);
  output().define(journal::ScriptFrame{id, frame.function, frame.file, frame.line, instruction});
  return id;
}

}  // namespace

bool callsForScript(std::string_view libraryPath) {
  const bool isMpi4py = libraryPath.find("/mpi4py/MPI.") != std::string_view::npos;
  if (!isMpi4py && !libraryPath.substr(libraryPath.rfind('/') + 1).starts_with("libffi")) return false;
  if (python::Interpreter::find() != nullptr) return true;
  static std::atomic<bool> said = false;
  if (const std::string version = python::Interpreter::version(); !version.empty() && !said.exchange(true)) {
    output().remark("python",
                    "cannot read the frames of Python " + version +
                        ", so its calls have no lines; mpitap knows CPython 3.9 to 3.15 with the GIL");
  }
  return false;
}

const ScriptPaths::Place* ScriptPaths::learn(const python::Activation& activation,
                                             const python::Layout& layout) {
  const Place* place = nullptr;
  slowPath([&] {
    python::CodeIdentity code(activation, layout);
    const collectors::PythonFrame frame = python::describe(activation, layout);
    const auto instruction = static_cast<std::uint32_t>(activation.offset);
    if (byInstruction_.size() >= kMostCachedPlaces) byInstruction_.clear();
    Place learnt{std::move(code), frame.line > 0 ? defineScriptFrame(frame, instruction) : 0,
                 frame.line <= 0 || isPlumbing(frame.file)};
    place = &byInstruction_.insert_or_assign(activation.instruction, std::move(learnt)).first->second;
  });
  return place;
}

std::span<std::uint32_t> ScriptPaths::current(std::span<std::uint32_t> ids) {
  if (interpreter_ == nullptr) interpreter_ = python::Interpreter::find();
  const python::Interpreter& interpreter = *interpreter_;
  const python::Layout& layout = interpreter.layout;
  std::size_t count = 0;
  std::uint32_t innermost = 0;
  for (python::Address frame = python::innermostOwnFrame(interpreter); frame != 0 && count < ids.size();) {
    const auto activation = python::Activation::at(frame, layout);
    frame = activation.previous;
    if (activation.code == 0) continue;
    if (std::exchange(lastInstruction_, activation.instruction) != activation.instruction) {
      const auto known = byInstruction_.find(activation.instruction);
      last_ = known != byInstruction_.end() ? &known->second : nullptr;
    }
    if (last_ == nullptr || !last_->code.matches(activation.code, layout)) last_ = learn(activation, layout);
    const Place* const place = last_;
    if (place == nullptr || (place->id == 0 && !place->passedOver)) return ids.first(count);
    if (innermost == 0) innermost = place->id;
    if (!place->passedOver) ids[count++] = place->id;
  }
  // As in the threads of mpi4py.futures.
  if (count == 0 && innermost != 0) ids[count++] = innermost;
  return ids.first(count);
}

}  // namespace mpitap::recorder
