// Gathers a rank's samples for its file, and gives stacks, modules and files their ids. Only the sampling
// thread uses it.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "collectors/counters.h"
#include "collectors/python/stacks.h"
#include "collectors/sampling/code_map.h"
#include "journal/format/samples.h"
#include "recorder/sampling/sample_file.h"

namespace mpitap::recorder {

using collectors::Nanoseconds;
using journal::ThreadState;

// What a thread was seen to do.
struct Sighting {
  Nanoseconds time = 0;
  ThreadState state = ThreadState::Unseen;
  std::uint32_t stack = 0;
  std::uint32_t file = 0;
  std::uint32_t count = 1;  // of periods
  bool inMpi = false;
};

class SampleLog {
 public:
  explicit SampleLog(const SampleFile::Plan& plan);

  // Each gives the stack that has one more frame than `caller`.
  std::uint32_t stackWith(std::uint32_t caller, const collectors::MappedCode& code, std::uintptr_t address);
  std::uint32_t stackWith(std::uint32_t caller, const collectors::PythonFrame& frame);
  std::uint32_t stackWith(std::uint32_t caller, journal::StackNode::Special frame);
  std::uint32_t fileId(const std::string& path);

  // Of a thread that is about to have samples.
  std::uint32_t addThread(int tid, const std::string& name, bool startedMpi);
  // It gets no more samples.
  void endThread(std::uint32_t thread);
  void nameCounters(const collectors::SampledCounters& counters);
  void add(std::uint32_t thread, const Sighting& sighting, journal::SampleCounts counts = {});
  void add(const journal::Usage& usage);
  // For a record that must follow the samples so far.
  void addAfterBatch(const journal::SampleRecord& record);
  // Tells the report's reader, once for each text.
  void remark(const std::string& text);

  // As the kernel spells it.
  std::string folder() const { return file_.folder(); }

  void write();
  // Belongs right after write().
  void thinIfFull() { file_.thinIfFull(); }
  // After a failure, nothing more is written.
  std::error_code failure() const { return file_.failure(); }

 private:
  using NodeKey = std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>;
  struct NodeHash {
    std::size_t operator()(const NodeKey& key) const;
  };

  std::uint32_t idOf(const journal::StackNode& node);
  void closeBatch();

  journal::SampleNames names_;
  SampleFile file_;
  Nanoseconds period_;

  std::vector<std::pair<std::uint32_t, Sighting>> sightings_;  // with their threads
  journal::AddedList<journal::SampleCounts> counts_;           // of the first so many
  std::unordered_map<std::uint32_t, std::size_t> lastOfThread_;

  std::unordered_map<NodeKey, std::uint32_t, NodeHash> stacks_;
  std::map<std::tuple<std::string, std::string>, std::uint32_t, std::less<>> modules_;
  std::map<std::tuple<std::string, std::string, int>, std::uint32_t, std::less<>> lines_;
  std::map<std::string_view, std::uint32_t> files_;  // the names have the paths
  std::set<std::string> remarks_;
  std::uint32_t threads_ = 0;
};

}  // namespace mpitap::recorder
