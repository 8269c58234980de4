// Writes a rank's samples file, and gives stacks, modules and files their ids. Only the sampling thread uses
// it.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "collectors/python/stacks.h"
#include "collectors/sampling/code_map.h"
#include "collectors/sampling/private_file.h"
#include "journal/format/samples.h"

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
  SampleLog(const std::string& path, std::uint64_t token, Nanoseconds period, std::uint64_t sizeLimit);

  // Each gives the stack that has one more frame than `caller`.
  std::uint32_t stackWith(std::uint32_t caller, const collectors::MappedCode& code, std::uintptr_t address);
  std::uint32_t stackWith(std::uint32_t caller, const collectors::PythonFrame& frame);
  std::uint32_t stackWith(std::uint32_t caller, journal::StackNode::Special frame);
  std::uint32_t fileId(const std::string& path);

  // Of a thread that is about to have samples.
  std::uint32_t addThread(int tid, const std::string& name, bool startedMpi);
  void add(std::uint32_t thread, const Sighting& sighting);
  void add(const journal::Usage& usage);
  // For a record that uses the stacks so far. It is kept whatever the file's size.
  void addAfterBatch(const journal::SampleRecord& record);
  // Tells the report's reader, once for each text.
  void remark(const std::string& text);

  // As the kernel spells it.
  std::string folder() const;

  void write();
  // After a failure, nothing more is written.
  std::error_code failure() const { return failure_; }

 private:
  using NodeKey = std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>;
  struct NodeHash {
    std::size_t operator()(const NodeKey& key) const;
  };

  std::uint32_t idOf(const journal::StackNode& node);
  void closeBatch();
  bool isFull() const { return written_ >= sizeLimit_; }

  collectors::PrivateFile file_;
  std::error_code failure_;
  Nanoseconds period_;
  std::uint64_t sizeLimit_;
  std::uint64_t written_ = 0;
  std::string unwritten_;

  std::vector<journal::StackNode> newStacks_;
  std::vector<std::pair<std::uint32_t, Sighting>> sightings_;  // with their threads
  std::unordered_map<std::uint32_t, std::size_t> lastOfThread_;

  std::unordered_map<NodeKey, std::uint32_t, NodeHash> stacks_;
  std::map<std::tuple<std::string, std::string>, std::uint32_t, std::less<>> modules_;
  std::map<std::tuple<std::string, std::string, int>, std::uint32_t, std::less<>> lines_;
  std::map<std::string, std::uint32_t> files_;
  std::set<std::string> remarks_;
  std::uint32_t threads_ = 0;
};

}  // namespace mpitap::recorder
