#include "recorder/sampling/sample_log.h"

#include <sys/stat.h>

#include <algorithm>

#include "collectors/clock.h"
#include "collectors/sampling/thread_status.h"
#include "support/in_job/hashing.h"

namespace mpitap::recorder {
namespace {

using journal::StackNode;

// These bound the job's memory.
constexpr std::size_t kMostStacks = 250'000;
constexpr std::size_t kMostNames = 20'000;

}  // namespace

SampleLog::SampleLog(const SampleFile::Plan& plan)
    : file_(names_, plan), period_(static_cast<Nanoseconds>(plan.start.periodNs)) {}

std::size_t SampleLog::NodeHash::operator()(const NodeKey& key) const {
  const auto [caller, module, address] = key;
  return support::mixed(std::uint64_t{caller} << 32 | module, address);
}

std::uint32_t SampleLog::idOf(const StackNode& node) {
  const NodeKey key{node.caller, node.module, node.address};
  if (const auto found = stacks_.find(key); found != stacks_.end()) return found->second;
  if (stacks_.size() >= kMostStacks && node.caller != 0 && node.module != StackNode::kInMpi) {
    const std::uint32_t lost = stackWith(0, StackNode::kLostCallers);
    if (node.caller != lost) {
      remark("the samples have over " + std::to_string(kMostStacks) + " stacks, so new ones keep few frames");
      return idOf({lost, node.module, node.address});
    }
  }
  names_.stacks.push_back(node);
  return stacks_.emplace(key, stacks_.size() + 1).first->second;
}

std::uint32_t SampleLog::stackWith(std::uint32_t caller, const collectors::MappedCode& code,
                                   std::uintptr_t address) {
  if (code.path.empty()) return stackWith(caller, StackNode::kNoModule);
  auto module = modules_.find(std::tie(code.path, code.buildId));
  if (module == modules_.end()) {
    module =
        modules_.emplace(std::tie(code.path, code.buildId), StackNode::kFirstModule + modules_.size()).first;
    struct stat file {};
    if (code.buildId.empty()) stat(code.path.c_str(), &file);
    names_.modules.push_back({module->second, code.path, code.buildId,
                              static_cast<std::uint64_t>(file.st_size),
                              file.st_mtim.tv_sec * 1'000'000'000 + file.st_mtim.tv_nsec});
  }
  return idOf({caller, module->second, address - code.bias});
}

std::uint32_t SampleLog::stackWith(std::uint32_t caller, const collectors::PythonFrame& frame) {
  const auto key = std::tie(frame.function, frame.file, frame.line);
  auto line = lines_.find(key);
  if (line == lines_.end()) {
    if (lines_.size() >= kMostNames) return stackWith(caller, StackNode::kNoModule);
    line = lines_.emplace(key, lines_.size() + 1).first;
    names_.lines.push_back({line->second, frame.function, frame.file, frame.line});
  }
  return idOf({caller, StackNode::kScript, line->second});
}

std::uint32_t SampleLog::stackWith(std::uint32_t caller, StackNode::Special frame) {
  return idOf({caller, frame, 0});
}

std::uint32_t SampleLog::fileId(const std::string& path) {
  if (const auto found = files_.find(path); found != files_.end()) return found->second;
  if (path.empty() || files_.size() >= kMostNames) return 0;
  names_.files.push_back({static_cast<std::uint32_t>(files_.size() + 1), path});
  return files_[names_.files.back().path] = names_.files.back().id;
}

std::uint32_t SampleLog::addThread(int tid, const std::string& name, bool startedMpi) {
  ++threads_;
  names_.threads[threads_] = {{threads_, tid, name, startedMpi}};
  file_.records().addThread(threads_);
  return threads_;
}

void SampleLog::endThread(std::uint32_t thread) { names_.threads.at(thread).hasEnded = true; }

void SampleLog::nameCounters(const collectors::SampledCounters& counters) {
  std::vector<std::string> names = counters.ofThread;
  names.insert(names.end(), counters.ofProgram.begin(), counters.ofProgram.end());
  file_.records().add(journal::Counters{std::move(names)});
}

void SampleLog::add(std::uint32_t thread, const Sighting& sighting, journal::SampleCounts counts) {
  const auto [place, isFirst] = lastOfThread_.try_emplace(thread);
  if (!isFirst && (sighting.state == ThreadState::Asleep || sighting.state == ThreadState::Blocked)) {
    Sighting& last = sightings_[place->second].second;
    if (std::tie(last.state, last.stack) == std::tie(sighting.state, sighting.stack) &&
        sighting.time - last.time < (sighting.count + 1) * period_) {
      last.time = sighting.time;
      last.count += sighting.count;
      return;
    }
  }
  place->second = sightings_.size();
  sightings_.emplace_back(thread, sighting);
  if (counts.empty()) return;
  counts_.resize(sightings_.size());
  counts_.back() = std::move(counts);
}

void SampleLog::add(const journal::Usage& usage) { file_.records().add(usage); }

void SampleLog::addAfterBatch(const journal::SampleRecord& record) {
  closeBatch();
  file_.records().add(record);
}

void SampleLog::remark(const std::string& text) {
  if (remarks_.insert(text).second) file_.records().add(journal::Note{journal::NoteKind::Remark, text});
}

void SampleLog::closeBatch() {
  if (sightings_.empty()) return;
  const Nanoseconds now = collectors::monotonicTime();
  journal::SampleBatch batch{collectors::Clock::now()};
  for (const auto& [thread, seen] : sightings_) {
    const auto age = std::clamp<Nanoseconds>((now - seen.time) / journal::Sample::kAgeUnitNs, 0, UINT32_MAX);
    batch.samples.push_back(
        {std::uint64_t{thread} << journal::Sample::kStateBits | static_cast<unsigned>(seen.state),
         static_cast<std::uint32_t>(age), seen.stack, seen.count, seen.file});
  }
  if (!counts_.empty()) counts_.resize(sightings_.size());
  batch.counts = std::exchange(counts_, {});
  sightings_.clear();
  lastOfThread_.clear();
  file_.records().add(std::move(batch));
}

void SampleLog::write() {
  closeBatch();
  file_.write();
}

}  // namespace mpitap::recorder
