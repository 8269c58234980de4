#include "recorder/sites/sites.h"

#include <algorithm>
#include <mutex>

#include "collectors/stacks/unwinder.h"
#include "recorder/output/output.h"
#include "recorder/state.h"
#include "recorder/thread/slow_path.h"
#include "support/in_job/text.h"

namespace mpitap::recorder {
namespace {

constexpr unsigned kOwnFrames = 12;        // at most, between libunwind and the caller of MPI
constexpr unsigned kBindingFrames = 8;     // at most, between the program and the C function, with a layer's
constexpr std::size_t kMaxPaths = 50'000;  // recursion can make paths without end

std::uint64_t hashOf(FunctionId function, std::span<void* const> path) {
  std::uint64_t hash = function;
  for (void* const frame : path) hash = support::mixed(hash, reinterpret_cast<std::uint64_t>(frame));
  return hash;
}

using ScriptPath = std::array<std::uint32_t, kMaxStackDepth>;

std::uint64_t hashOf(FunctionId function, std::span<std::uint32_t> scriptFrames) {
  std::uint64_t hash = function;
  for (const std::uint32_t id : scriptFrames)
    hash = support::mixed(hash, ~std::uint64_t{id});  // unlike any address
  return hash;
}

// Whether a Fortran entry such as "ompi_gatherv_f" or "mpi_send_f08ts_" is the binding of `function`.
bool isBindingOf(std::string_view symbol, std::string_view function) {
  const std::string entry = support::lowerCase(symbol);
  std::string name = support::lowerCase(function.substr(function.find('_')));
  for (const std::string_view ending : {"_c", "_x"}) {
    if (name.ends_with(ending)) name.resize(name.size() - ending.size());
  }
  return entry.compare(std::min(entry.find('_'), entry.size()), name.size(), name) == 0;
}

// A binding's own calls are local ones, such as MPI_Comm_size before MPI_Gatherv.
bool isBindingsOwn(const Function& function, std::span<void* const> path) {
  const auto program =
      std::ranges::find_if(path, [](void* frame) { return originOf(frame) != Origin::Binding; });
  if (!function.local || program == path.begin()) return false;
  const std::string entry = symbolOf(program[-1]);
  return !entry.empty() && !entry.starts_with("_Z") && !isBindingOf(entry, function.name);
}

bool passesCallsOn(void* frame) {
  return originOf(frame) == Origin::Binding || originOf(frame) == Origin::Layer;
}

// The way of a call through another tool's layer that comes before mpitap.
struct LayerPassage {
  std::size_t frames = 0;  // of the path, up to the layer's function that the program has called
  bool isLayersOwn = false;
};

// A layer may turn one call into others, and those are then the best that the trace can have. But what it
// calls around MPI's start and end is its own, and so are its local calls.
LayerPassage passageThroughLayer(const Function& function, std::span<void* const> path) {
  const auto program = std::ranges::find_if_not(path, passesCallsOn);
  for (auto frame = program; frame-- != path.begin();) {
    if (originOf(*frame) != Origin::Layer) continue;
    std::string entry = support::lowerCase(symbolOf(*frame));
    if (entry.starts_with("pmpi")) entry.erase(0, 1);
    if (!entry.starts_with("mpi_") && !entry.starts_with("mpix_")) continue;
    const bool isAtEdge = isBindingOf(entry, "MPI_Init") || isBindingOf(entry, "MPI_Finalize");
    // A layer that mpitap has called is passing on a call which mpitap has chosen not to record.
    const bool isBelow = program != path.end() && originOf(*program) == Origin::Mpi;
    return {static_cast<std::size_t>(frame - path.begin()) + 1,
            isBelow || ((function.local || isAtEdge) && !isBindingOf(entry, function.name))};
  }
  return {};
}

std::uint64_t hashOf(FunctionId function, std::span<const journal::Frame> frames) {
  std::uint64_t hash = function;
  for (const journal::Frame& frame : frames)
    hash = support::mixed(support::mixed(hash, frame.module), frame.address);
  return hash;
}

SiteId defineSite(FunctionId function, std::vector<journal::Frame> frames) {
  static std::mutex mutex;
  static auto& ids = *new std::unordered_map<std::uint64_t, SiteId>;
  const std::lock_guard lock(mutex);
  if (ids.size() >= kMaxPaths && frames.size() > 1 && !ids.contains(hashOf(function, frames))) {
    output().remark("paths",
                    "more than " + std::to_string(kMaxPaths) + " call paths: new ones keep one frame");
    frames.resize(1);
  }
  const auto [entry, isNew] = ids.try_emplace(hashOf(function, frames), ids.size());
  if (isNew) output().define(journal::Site{entry->second, functions()[function].name, frames});
  return entry->second;
}

// It takes the loader's lock, so it comes before any of ours: a thread inside dlopen may call MPI.
SiteId define(FunctionId function, std::span<void* const> path) {
  const LayerPassage passage = passageThroughLayer(functions()[function], path);
  path = path.subspan(passage.frames);
  if (passage.isLayersOwn || isBindingsOwn(functions()[function], path)) return Sites::kNone;
  std::vector<journal::Frame> frames;
  for (void* const frame : path) {
    const Origin origin = originOf(frame);
    const bool programs = origin == Origin::Program || origin == Origin::Script || origin == Origin::Tool ||
                          origin == Origin::Layer;
    if (programs && frames.size() < state().settings().stackDepth) frames.push_back(frameOf(frame));
  }
  return defineSite(function, std::move(frames));
}

void remarkOnMissingUnwinder() {
  static std::atomic<bool> said = false;
  if (const char* const library = collectors::missingUnwinder(); library != nullptr && !said.exchange(true))
    output().remark("unwind", std::string("cannot open ") + library +
                                  ": calls keep one frame, and Fortran calls none; install libunwind");
}

}  // namespace

std::vector<Function>& functions() {
  static auto& all = *new std::vector<Function>;
  return all;
}

SiteId Sites::findPath(FunctionId function, std::span<void* const> path) {
  const std::uint64_t hash = hashOf(function, path);
  if (const auto found = byPath_.find(hash); found != byPath_.end()) [[likely]]
    return found->second;
  SiteId site = kNone;
  slowPath([&] {
    if (byPath_.size() >= kMaxPaths) byPath_.clear();
    site = byPath_[hash] = define(function, path);
  });
  return site;
}

// A key has two places, or two hot sites that share one would take turns at the slow path.
void Sites::cache(std::uint64_t key, SiteId site) {
  if (findCached(key) == site) return;
  const std::size_t slot = support::slotOf(key, kQuickBits);
  if (quick_[slot].key != 0) quick_[slot ^ 1] = quick_[slot];
  quick_[slot] = {key, site};
}

SiteId Sites::findByStack(std::uint64_t key, const void* frame) const {
  return known_.find(support::mixed(0, key), frame).value_or(kNone);
}

SiteId Sites::findKnownInScript(FunctionId function) {
  if (SlowPath::underWay()) return kNone;  // a new line would need its locks
  ScriptPath room;                         // NOLINT(*-member-init): filled as far as it is used
  const auto ids = scripts_.current(std::span(room).first(state().settings().stackDepth));
  return ids.empty() ? kNone : findCached(hashOf(function, ids));
}

SiteId Sites::findInScript(FunctionId function, void* caller) {
  ScriptPath room{};
  const auto ids = scripts_.current(std::span(room).first(state().settings().stackDepth));
  if (ids.empty()) return findPath(function, {&caller, 1});
  const std::uint64_t hash = hashOf(function, ids);
  if (const auto found = byPath_.find(hash); found != byPath_.end()) {
    cache(hash, found->second);
    return found->second;
  }
  SiteId site = kNone;
  slowPath([&] {
    std::vector<journal::Frame> frames;
    for (const std::uint32_t id : ids) frames.push_back({journal::kScriptModule, id});
    if (byPath_.size() >= kMaxPaths) byPath_.clear();
    site = byPath_[hash] = defineSite(function, std::move(frames));
  });
  return site;
}

SiteId Sites::unwind(FunctionId function, const Caller& caller) {
  const std::uint64_t root = support::mixed(0, siteKey(function, caller.address));
  if (const auto known = known_.find(root, caller.frame)) return *known;
  SiteId site = kNone;
  slowPath([&] {
    void* const address = const_cast<void*>(caller.address);
    const unsigned depth = state().settings().stackDepth;
    std::array<void*, kOwnFrames + kBindingFrames + recorder::kMaxStackDepth> room{};
    remarkOnMissingUnwinder();
    const std::span<void*> frames =
        collectors::backtrace(std::span(room).first(kOwnFrames + kBindingFrames + depth));
    const auto first = std::ranges::find(frames, address);
    if (first == frames.end()) return void(site = findPath(function, {&address, 1}));
    const auto program = std::find_if_not(first, frames.end(), passesCallsOn);
    const std::span<void*> path(first, program + std::min<std::ptrdiff_t>(depth, frames.end() - program));
    site = findPath(function, path);
    if (known_.canLearn()) known_.learn(root, caller.frame, collectors::wordsDeciding(path), site);
  });
  return site;
}

void Sites::forgetIfOutOfDate() {
  if (isUpToDate()) return;
  generation_ = codeGeneration();
  slowPath([this] {
    known_ = {};
    quick_.fill({});
    byPath_.clear();
  });
}

SiteId Sites::find(FunctionId function, const Caller& caller, Origin origin) {
  forgetIfOutOfDate();
  void* const address = const_cast<void*>(caller.address);
  const auto remember = [&](SiteId site) {
    if (origin != Origin::Callback && !functions()[function].excluded)
      cache(siteKey(function, address), site);
    return site;
  };
  if (origin == Origin::Script && state().settings().stackDepth > 0) {
    remember(kInScript);
    return findInScript(function, address);
  }
  // A callback that ended in a tail call has left no frame to unwind from.
  if (origin == Origin::Binding || origin == Origin::Layer ||
      (origin != Origin::Callback && state().settings().stackDepth > 1)) {
    remember(kByStack);
    return unwind(function, caller);
  }
  return remember(findPath(function, {&address, 1}));
}

}  // namespace mpitap::recorder
