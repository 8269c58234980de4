#include "trace/samples/raw_stacks.h"

#include "trace/open/sources.h"
#include "trace/symbols/symbol_file.h"

namespace mpitap::trace {
namespace {

using journal::StackNode;

constexpr std::uint64_t kLongestPeriodNs = 1'000'000'000;

template <class Ids, class Value>
std::uint32_t idIn(Ids& ids, typename Ids::key_type key, std::vector<Value>& list, const Value& value,
                   bool grow) {
  if (const auto found = ids.find(key); found != ids.end()) return found->second;
  if (!grow) return RawStacks::kAbsent;
  list.push_back(value);
  return ids[std::move(key)] = static_cast<std::uint32_t>(list.size() - 1);
}

}  // namespace

std::uint32_t RawStacks::idOf(const journal::Module& module, bool grow) {
  return idIn(modules_, {module.path, buildOf(module)}, lists_.modules, module, grow);
}

std::uint32_t RawStacks::idOf(const journal::ScriptLine& line, bool grow) {
  return idIn(lines_, {line.function, line.file, line.line}, lists_.lines, line, grow);
}

std::uint32_t RawStacks::idOf(const StackNode& node, bool grow) {
  return idIn(nodes_, {node.caller, node.module, node.address}, lists_.nodes, node, grow);
}

void RawStacks::noteFileIo(std::uint32_t node) {
  lists_.inFileIo.resize(lists_.nodes.size());
  lists_.inFileIo[node] = 1;
}

void RawStacks::merge(const Lists& other) {
  std::vector<std::uint32_t> modules;
  modules.reserve(other.modules.size());
  for (const journal::Module& module : other.modules) modules.push_back(idOf(module, true));
  std::vector<std::uint32_t> ids{0};
  for (StackNode node : std::span(other.nodes).subspan(1)) {
    node.caller = ids[node.caller];
    if (node.module == StackNode::kScript) node.address = idOf(other.lines[node.address], true);
    if (node.module >= StackNode::kFirstModule)
      node.module = modules[node.module - StackNode::kFirstModule] + StackNode::kFirstModule;
    ids.push_back(idOf(node, true));
  }
  for (std::size_t node = 0; node < other.inFileIo.size(); ++node) {
    if (other.inFileIo[node] != 0) noteFileIo(ids[node]);
  }
}

SamplesFile::SamplesFile(const Job& job, Rank rank, RawStacks& tree, bool grow)
    : reader_(journal::samplesPath(job.journalFolderOf(rank), rank)),
      tree_(tree),
      grow_(grow),
      finalized_(job.processes[rank].ending == Ending::Finalized) {
  const RankSource* const source = job.sources().ranks[rank].get();
  if (source == nullptr) return;
  reader_.endAt(source->sampleBytes);
  if (reader_.size() == 0) return;
  const auto first = reader_.next();
  const auto* const start = first ? std::get_if<journal::SamplesStart>(&*first) : nullptr;
  if (start != nullptr && start->token == source->token && start->periodNs <= kLongestPeriodNs)
    period_ = static_cast<Time>(start->periodNs);
}

std::optional<journal::SampleRecord> SamplesFile::next() {
  auto record = period_ == 0 ? std::nullopt : reader_.next();
  if (!record) return record;
  if (const auto* const module = std::get_if<journal::Module>(&*record))
    modules_[module->id] = tree_.idOf(*module, grow_);
  if (const auto* const line = std::get_if<journal::ScriptLine>(&*record))
    lines_[line->id] = tree_.idOf(*line, grow_);
  if (const auto* const batch = std::get_if<journal::SampleBatch>(&*record)) addStacks(*batch);
  ended_ |= std::holds_alternative<journal::SamplesEnd>(*record);
  return record;
}

void SamplesFile::addStacks(const journal::SampleBatch& batch) {
  if (batch.firstStack < stacks_.size() || batch.firstStack > reader_.size()) return;
  stacks_.resize(batch.firstStack);
  const auto known = [](const auto& ids, std::uint64_t id) {
    const auto found = ids.find(id);
    return found == ids.end() ? RawStacks::kAbsent : found->second;
  };
  for (StackNode node : batch.stacks) {
    const bool lostCaller = node.caller != 0 && rawStackOf(node.caller) == 0;
    node.caller =
        lostCaller ? tree_.idOf(StackNode{0, StackNode::kLostCallers, 0}, grow_) : rawStackOf(node.caller);
    std::uint32_t code = 0;
    if (node.module == StackNode::kScript) node.address = code = known(lines_, node.address);
    if (node.module >= StackNode::kFirstModule) {
      code = known(modules_, node.module);
      node.module = code + StackNode::kFirstModule;
    }
    const std::uint32_t id = code == RawStacks::kAbsent ? code : tree_.idOf(node, grow_);
    stacks_.push_back(id == RawStacks::kAbsent ? 0 : id);
  }
}

std::string SamplesFile::flaw() const {
  if (reader_.size() == 0) return {};
  if (period_ == 0) return "the samples file is damaged at its start, or another rank's, and is left out";
  if (finalized_ && !ended_) return "the samples end early, so routines lack some of their time";
  return reader_.damaged() ? "the samples file is damaged, so routines lack some of their time" : "";
}

}  // namespace mpitap::trace
