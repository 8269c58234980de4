#include "journal/write/sample_encoder.h"

#include "journal/format/format.h"

namespace mpitap::journal {
namespace {

bool isFirstUse(std::vector<bool>& used, std::size_t index) {
  if (index >= used.size()) used.resize(index + 1);
  if (used[index]) return false;
  used[index] = true;
  return true;
}

}  // namespace

SampleEncoder::SampleEncoder(const SampleNames& names, const SamplesStart& start) : names_(names) {
  const FileHeader header;
  untaken_.assign(reinterpret_cast<const char*>(&header), sizeof header);
  size_ = sizeof header;
  put(start);
}

void SampleEncoder::put(const SampleRecord& record) {
  const std::string frame = encodeSampleRecord(record);
  untaken_ += frame;
  size_ += frame.size();
}

void SampleEncoder::addThread(std::uint32_t thread) {
  if (periods_.try_emplace(thread).second) put(names_.threads.at(thread).definition);
}

// Returns its id in the file. The nodes that the file lacks go to `added`, callers first.
std::uint32_t SampleEncoder::defineStack(std::uint32_t stack, std::vector<StackNode>& added) {
  stacksInFile_.resize(names_.stacks.size());
  std::vector<std::uint32_t> lacking;
  for (std::uint32_t id = stack; id != 0 && stacksInFile_[id] == 0; id = names_.stacks[id].caller)
    lacking.push_back(id);
  for (; !lacking.empty(); lacking.pop_back()) {
    const auto [caller, module, address] = names_.stacks[lacking.back()];
    if (module == StackNode::kScript && isFirstUse(hasLine_, address)) put(names_.lines[address - 1]);
    if (module >= StackNode::kFirstModule && isFirstUse(hasModule_, module))
      put(names_.modules[module - StackNode::kFirstModule]);
    added.push_back({stacksInFile_[caller], module, address});
    stacksInFile_[lacking.back()] = static_cast<std::uint32_t>(stackNames_.size());
    stackNames_.push_back(lacking.back());
  }
  return stacksInFile_[stack];
}

void SampleEncoder::add(SampleRecord record) {
  const auto firstStack = static_cast<std::uint32_t>(stackNames_.size());
  if (auto* const batch = std::get_if<SampleBatch>(&record)) {
    batch->firstStack = firstStack;
    for (Sample& sample : batch->samples) {
      addThread(threadOf(sample));
      periods_[threadOf(sample)] += sample.count;
      if (sample.file != 0 && isFirstUse(hasFile_, sample.file)) put(names_.files[sample.file - 1]);
      sample.stack = defineStack(sample.stack, batch->stacks);
    }
  } else if (auto* const fault = std::get_if<Fault>(&record)) {
    addThread(fault->thread);
    SampleBatch stacks{fault->ticks, firstStack};
    fault->stack = defineStack(fault->stack, stacks.stacks);
    if (!stacks.stacks.empty()) put(stacks);
  }
  put(record);
}

}  // namespace mpitap::journal
