// Turns a sampler's records into the bytes of one samples file. The file defines only what its records use,
// so a copy with fewer samples has fewer names too.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "journal/format/samples.h"

namespace mpitap::journal {

// What the sampler's ids mean. They outlast any one file.
struct SampleNames {
  struct KnownThread {
    SampledThread definition;
    bool hasEnded = false;
  };

  std::vector<StackNode> stacks{{}};  // by id
  std::vector<Module> modules;        // from StackNode::kFirstModule
  std::vector<ScriptLine> lines;      // from 1
  std::deque<UsedFile> files;         // from 1; their paths stay where they are
  std::map<std::uint32_t, KnownThread> threads;
};

inline std::uint32_t threadOf(const Sample& sample) {
  return static_cast<std::uint32_t>(sample.threadAndState >> Sample::kStateBits);
}

class SampleEncoder {
 public:
  SampleEncoder(const SampleNames& names, const SamplesStart& start);

  // The record has the ids of the names, and a batch has no stacks of its own.
  void add(SampleRecord record);
  void addThread(std::uint32_t thread);
  // The bytes since the last call.
  std::string take() { return std::exchange(untaken_, {}); }

  std::uint64_t size() const { return size_; }
  bool hasThread(std::uint32_t thread) const { return periods_.contains(thread); }
  // Of all the thread's samples in this file.
  std::uint64_t periodsOf(std::uint32_t thread) const { return periods_.at(thread); }
  // A file numbers its stacks in their order. This gives the id among the names.
  std::uint32_t nameOfStack(std::uint32_t inFile) const { return stackNames_.at(inFile); }

 private:
  void put(const SampleRecord& record);
  std::uint32_t defineStack(std::uint32_t stack, std::vector<StackNode>& added);

  const SampleNames& names_;
  std::string untaken_;
  std::uint64_t size_ = 0;
  std::vector<std::uint32_t> stacksInFile_;  // by name; 0 until it is defined
  std::vector<std::uint32_t> stackNames_{0};
  std::vector<bool> hasModule_;
  std::vector<bool> hasLine_;
  std::vector<bool> hasFile_;
  std::unordered_map<std::uint32_t, std::uint64_t> periods_{{kShortLivedThreads, 0}};
};

}  // namespace mpitap::journal
