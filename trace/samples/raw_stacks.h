// The ranks' stacks as one tree, before symbols are known. Only this folder includes it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "journal/read/definitions_reader.h"
#include "trace/job.h"

namespace mpitap::trace {

class RawStacks {
 public:
  // Ids are indices. A node's module is a StackNode::Special, or that much more than an index.
  struct Lists {
    std::vector<journal::Module> modules;
    std::vector<journal::ScriptLine> lines;
    std::vector<journal::StackNode> nodes{{}};
    std::vector<std::uint8_t> inFileIo;  // by node, as far as there are any
    static auto fields(auto& l) { return std::tie(l.modules, l.lines, l.nodes, l.inFileIo); }
  };

  // Each gives the id of its argument. A new one is added if `grow` is set, and otherwise has kAbsent.
  static constexpr std::uint32_t kAbsent = ~std::uint32_t{0};
  std::uint32_t idOf(const journal::Module& module, bool grow);
  std::uint32_t idOf(const journal::ScriptLine& line, bool grow);
  std::uint32_t idOf(const journal::StackNode& node, bool grow);

  void noteFileIo(std::uint32_t node);
  void merge(const Lists& other);
  const Lists& lists() const { return lists_; }

 private:
  template <class... Key>
  using Ids = absl::flat_hash_map<std::tuple<Key...>, std::uint32_t>;

  Lists lists_;
  Ids<std::string, std::string> modules_;
  Ids<std::string, std::string, std::int32_t> lines_;
  Ids<std::uint32_t, std::uint32_t, std::uint64_t> nodes_;
};

// One rank's samples file, whose stacks it finds in the tree as it goes.
class SamplesFile {
 public:
  // Without `grow` the tree stays as it is, so several threads may use it.
  SamplesFile(const Job& job, Rank rank, RawStacks& tree, bool grow);

  // 0 if there is no file, or it is not the rank's own.
  Time period() const { return period_; }
  std::optional<journal::SampleRecord> next();
  // 0 for a stack whose definition is lost.
  std::uint32_t rawStackOf(std::uint32_t id) const { return id < stacks_.size() ? stacks_[id] : 0; }
  std::size_t stackCount() const { return stacks_.size(); }
  // Once next() has reached the end: what the file lacks, or nothing.
  std::string flaw() const;

 private:
  void addStacks(const journal::SampleBatch& batch);

  journal::SamplesReader reader_;
  RawStacks& tree_;
  bool grow_;
  bool finalized_;
  bool ended_ = false;
  Time period_ = 0;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> modules_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> lines_;
  std::vector<std::uint32_t> stacks_{0};
};

}  // namespace mpitap::trace
