#include "trace/samples/sampled_code.h"

#include <algorithm>
#include <set>

#include "support/outside_job/mail.h"
#include "trace/problems.h"
#include "trace/samples/raw_stacks.h"
#include "trace/symbols/frames.h"

namespace mpitap::trace {
namespace {

struct SampledRank {
  Rank rank = 0;
  Time period = 0;
  bool isThinned = false;
  std::vector<std::string> remarks;
  std::vector<std::string> counters;
  std::vector<std::string> notCounts;
  static auto fields(auto& r) {
    return std::tie(r.rank, r.period, r.isThinned, r.remarks, r.counters, r.notCounts);
  }
};

bool isInFileIo(const journal::Sample& sample) {
  return sample.threadAndState % (1U << journal::Sample::kStateBits) ==
         static_cast<unsigned>(journal::ThreadState::FileIo);
}

SampledRank scanSamples(const Job& job, Rank rank, RawStacks& tree) {
  SamplesFile file(job, rank, tree, true);
  SampledRank found{rank, file.period()};
  while (const auto record = file.next()) {
    if (const auto* const note = std::get_if<journal::Note>(&*record)) {
      found.remarks.push_back(note->text);
      found.isThinned |= note->kind == journal::NoteKind::Full;
    }
    if (const auto* const counters = std::get_if<journal::Counters>(&*record))
      found.counters = counters->names;
    if (const auto* const reading = std::get_if<journal::NotACount>(&*record))
      found.notCounts.push_back(reading->name);
    const auto* const batch = std::get_if<journal::SampleBatch>(&*record);
    if (batch == nullptr) continue;
    for (const journal::Sample& sample : batch->samples) {
      if (isInFileIo(sample)) tree.noteFileIo(file.rawStackOf(sample.stack));
    }
  }
  if (found.isThinned && !found.counters.empty())
    found.remarks.emplace_back(
        "the counts of thinned samples are estimates, which may miss or overstate a brief burst");
  if (std::string flaw = file.flaw(); !flaw.empty()) found.remarks.push_back(std::move(flaw));
  return found;
}

std::vector<std::string> countersOf(const Job& job, const std::vector<SampledRank>& ranks) {
  constexpr std::size_t kMostOfJob = 4 * journal::kMaxCounters;  // hosts may have different ones
  std::set<std::string> passed(job.notCounts.begin(), job.notCounts.end());
  for (const SampledRank& rank : ranks) passed.insert(rank.notCounts.begin(), rank.notCounts.end());
  std::vector<std::string> names;
  for (const SampledRank& rank : ranks) {
    for (const std::string& name : rank.counters) {
      if (names.size() < kMostOfJob && passed.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

// Innermost first.
std::vector<Frame> framesOfNode(const journal::StackNode& node, const RawStacks::Lists& lists,
                                const std::vector<const ModuleSymbols*>& symbols) {
  switch (node.module) {
    case journal::StackNode::kNoModule: return {{.symbol = "(generated code)"}};
    case journal::StackNode::kLostCallers: return {{.symbol = "(unknown callers)"}};
    case journal::StackNode::kInMpi: return {{.symbol = "(MPI)"}};
    case journal::StackNode::kScript: {
      const journal::ScriptLine& line = lists.lines[node.address];
      return {{line.file, line.function, line.file, std::max(line.line, 0)}};
    }
    default: break;
  }
  const std::uint32_t module = node.module - journal::StackNode::kFirstModule;
  const auto found = symbols[module]->addresses.find(node.address);
  std::vector<Frame> frames =
      found != symbols[module]->addresses.end() ? found->second : std::vector<Frame>(1);
  for (Frame& frame : frames) {
    frame.module = lists.modules[module].path;
    frame.address = node.address;
  }
  return frames;
}

}  // namespace

SampledCode::SampledCode(const Job& job, bool symbols)
    : periods(job.ranks()), thinned(job.ranks()), raw_(std::make_unique<RawStacks>()) {
  support::WorkerGroup& processes = job.processGroup();
  RawStacks own;
  std::vector<SampledRank> ranks;
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    if (job.hasJournal(rank) && job.isLocal(rank)) ranks.push_back(scanSamples(job, rank, own));
  }
  for (const RawStacks::Lists& part : support::gather(processes, own.lists())) raw_->merge(part);
  RawStacks::Lists all = raw_->lists();
  support::broadcast(processes, all);
  if (!processes.leads()) raw_->merge(all);

  std::vector<SampledRank> everyRank;
  for (const auto& part : support::gather(processes, std::move(ranks)))
    everyRank.insert(everyRank.end(), part.begin(), part.end());
  std::ranges::sort(everyRank, {}, &SampledRank::rank);
  RankProblems remarks;
  for (const SampledRank& rank : everyRank) {
    periods[rank.rank] = rank.period;
    thinned[rank.rank] = rank.isThinned ? 1 : 0;
    for (const std::string& text : rank.remarks) remarks.add(rank.rank, {text, false});
  }
  remarks.appendTo(problems);
  counters = countersOf(job, everyRank);
  if (processes.leads()) resolve(job, symbols);
  support::broadcast(processes, frames);
  support::broadcast(processes, stacks);
  support::broadcast(processes, periods);
  support::broadcast(processes, thinned);
  support::broadcast(processes, inFileIo);
  support::broadcast(processes, counters);
  support::broadcast(processes, problems);
  support::broadcast(processes, resolved_);
}

SampledCode::~SampledCode() = default;

bool SampledCode::hasSamples() const {
  return std::ranges::any_of(periods, [](Time period) { return period != 0; });
}

void SampledCode::resolve(const Job& job, bool symbols) {
  using journal::StackNode;
  const RawStacks::Lists& lists = raw_->lists();
  const std::span nodes = std::span(lists.nodes).subspan(1);
  RawPaths paths;
  paths.modules = lists.modules;
  for (const StackNode& node : nodes) {
    if (node.module >= StackNode::kFirstModule)
      paths.frames.push_back({node.module - StackNode::kFirstModule, node.address});
  }
  Symbols found = symbols && !paths.frames.empty() ? findSymbols(job, paths, problems) : Symbols{};
  std::vector<const ModuleSymbols*> byModule;
  byModule.reserve(lists.modules.size());
  for (const journal::Module& module : lists.modules) byModule.push_back(&found[buildOf(module)]);

  using Run = std::pair<std::uint32_t, std::uint32_t>;  // of `frames`
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint64_t>, Run> runs;
  stacks.resize(1);
  resolved_ = {kNoStack};
  for (const StackNode& node : nodes) {
    const auto [run, isNew] = runs.try_emplace({node.module, node.address});
    if (isNew) {
      run->second.first = static_cast<std::uint32_t>(frames.size());
      for (Frame& frame : framesOfNode(node, lists, byModule)) frames.push_back(std::move(frame));
      run->second.second = static_cast<std::uint32_t>(frames.size());
    }
    const Stack::Kind kind = node.module == StackNode::kInMpi         ? Stack::InMpi
                             : node.module == StackNode::kLostCallers ? Stack::LostCallers
                                                                      : Stack::Code;
    StackId stack = resolved_[node.caller];
    for (std::uint32_t frame = run->second.second; frame-- > run->second.first;) {
      stacks.push_back({stack, frame, kind});
      stack = static_cast<StackId>(stacks.size() - 1);
    }
    resolved_.push_back(stack);
  }
  for (std::size_t raw = 1; raw < lists.inFileIo.size(); ++raw) {
    if (lists.inFileIo[raw] != 0) inFileIo.push_back(resolved_[raw]);
  }
}

}  // namespace mpitap::trace
