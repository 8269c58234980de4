#include "trace/symbols/frames.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "support/outside_job/words.h"
#include "trace/problems.h"
#include "trace/symbols/debug_info.h"
#include "trace/symbols/symbol_file.h"

namespace mpitap::trace {
namespace {

// What is asked of one module.
struct Wanted {
  std::vector<std::uint64_t> addresses;
  std::vector<DebugInfo::Call> calls;
};

// Returns whether it learnt anything.
bool lookUpModule(const Job& job, const journal::Module& module, const Wanted& wanted, ModuleSymbols& known,
                  std::vector<Problem>& problems) {
  const std::vector<std::uint64_t>& addresses = wanted.addresses;
  const auto isKnown = [&](std::uint64_t address) { return known.addresses.contains(address); };
  const bool allKnown = std::ranges::all_of(addresses, isKnown);
  if (allKnown && known.hasLines) return false;
  const std::filesystem::path extraFolder = std::filesystem::absolute(job.folder / "debug");
  const auto info = DebugInfo::open(module, extraFolder);
  if (!info && !allKnown) {
    problems.push_back(
        {support::printable(fmt::format("{} is gone or was rebuilt, so calls from it lack their lines; "
                                        "put the build that ran into {}",
                                        module.path, (job.folder / "debug").string())),
         false});
  }
  if (!info) return false;
  const bool linesAreNew = !known.hasLines && info->hasLines();  // its debug file may have come since
  std::set<std::uint64_t> fresh;
  for (const std::uint64_t address : addresses) {
    if ((linesAreNew || !isKnown(address)) && fresh.insert(address).second)
      known.addresses[address] = info->describe(address);
  }
  if (linesAreNew) known.tailCalls.clear();
  for (const auto& call : wanted.calls) {
    if (std::vector<Frame> frames = info->describeTailCall(call.first, call.second); !frames.empty())
      known.tailCalls[call] = std::move(frames);
  }
  for (const auto& [address, line] : info->correctLines(wanted.calls)) {
    if (fresh.contains(address)) known.addresses[address].front().line = line;
  }
  for (std::string& remark : info->remarks()) known.remarks.insert(std::move(remark));
  known.path = module.path;
  known.hasLines |= linesAreNew;
  return linesAreNew || !allKnown;
}

// Adds their frames to the job's, and returns those by the entries of RawPaths::calls.
auto addTailCalls(Job& job, const RawPaths& paths, Symbols& symbols) {
  std::map<std::pair<std::uint32_t, std::string>, std::vector<std::uint32_t>> added;
  for (const auto& call : paths.calls) {
    const RawPaths::Frame& raw = paths.frames[call.first];
    if (raw.module >= paths.modules.size()) continue;
    const auto& known = symbols[buildOf(paths.modules[raw.module])].tailCalls;
    const auto found = known.find({raw.address, call.second});
    if (found == known.end()) continue;
    for (const Frame& frame : found->second) {
      added[call].push_back(static_cast<std::uint32_t>(job.frames.size()));
      job.frames.push_back(
          {paths.modules[raw.module].path, frame.symbol, frame.file, frame.line, raw.address});
    }
  }
  return added;
}

}  // namespace

Symbols findSymbols(const Job& job, const RawPaths& paths, std::vector<Problem>& problems) {
  std::vector<Wanted> wanted(paths.modules.size());
  for (const RawPaths::Frame& frame : paths.frames) {
    if (frame.module != kUndefined) wanted[frame.module].addresses.push_back(frame.address);
  }
  for (const auto& [id, function] : paths.calls) {
    const RawPaths::Frame& frame = paths.frames[id];
    if (frame.module < wanted.size()) wanted[frame.module].calls.emplace_back(frame.address, function);
  }
  Symbols symbols = loadSymbols(job);
  bool learnt = false;
  for (std::size_t id = 0; id < wanted.size(); ++id) {
    if (wanted[id].addresses.empty()) continue;
    ModuleSymbols& known = symbols[buildOf(paths.modules[id])];
    learnt |= lookUpModule(job, paths.modules[id], wanted[id], known, problems);
    for (const std::string& remark : known.remarks) {
      const std::string text = support::printable(known.path + ' ' + remark);
      if (std::ranges::count(job.problems, text, &Problem::text) == 0) problems.push_back({text, false});
    }
  }
  std::erase_if(symbols, [](const auto& entry) { return entry.second.addresses.empty(); });
  if (learnt || symbols.empty()) storeSymbols(job, symbols);
  return symbols;
}

void resolveFrames(Job& job, const RawPaths& paths, bool symbols) {
  Symbols found = symbols ? findSymbols(job, paths, job.problems) : Symbols{};
  std::vector<std::uint32_t> starts;  // of each raw frame's run in job.frames
  for (const RawPaths::Frame& raw : paths.frames) {
    starts.push_back(static_cast<std::uint32_t>(job.frames.size()));
    const journal::Module* const module = raw.module == kUndefined ? nullptr : &paths.modules[raw.module];
    std::vector<Frame> frames;
    if (module != nullptr) frames = found[buildOf(*module)].addresses[raw.address];
    if (raw.script != kUndefined) {
      const journal::ScriptFrame& script = paths.scripts[raw.script];
      frames.push_back({script.file, script.function, script.file, std::max(script.line, 0)});
    }
    if (frames.empty()) frames.emplace_back();
    for (Frame& frame : frames) {
      if (module != nullptr) frame.module = module->path;
      frame.address = raw.address;
      job.frames.push_back(std::move(frame));
    }
  }
  starts.push_back(static_cast<std::uint32_t>(job.frames.size()));
  const auto jumps = addTailCalls(job, paths, found);
  for (Site& site : job.sites) {
    const std::vector<std::uint32_t> path = std::exchange(site.frames, {});
    const auto jump = path.empty() ? jumps.end() : jumps.find({path.front(), job.functions[site.function]});
    if (jump != jumps.end()) site.frames = jump->second;
    for (const std::uint32_t raw : path) {
      for (std::uint32_t frame = starts[raw]; frame < starts[raw + 1]; ++frame) site.frames.push_back(frame);
    }
  }
}

}  // namespace mpitap::trace
