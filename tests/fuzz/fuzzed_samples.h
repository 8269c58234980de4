// A rank's samples file from the fuzzer's bytes, and what its readers promise whatever those are.
#pragma once

#include <cstdlib>
#include <fstream>
#include <map>
#include <span>
#include <string>

#include "journal/format/format.h"
#include "journal/format/samples.h"
#include "trace/clocks/clock.h"
#include "trace/samples/rank_samples.h"

namespace mpitap::journal {

template <class Value>
std::string bytesOf(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string framed(const std::string& payload) {
  const auto checksum = static_cast<std::uint32_t>(hashBytes(std::as_bytes(std::span{payload})));
  return bytesOf(FrameHeader{kFrameMagic, static_cast<std::uint32_t>(payload.size()), checksum}) + payload;
}

class FuzzedSamples {
 public:
  // `kind` is below 8.
  void add(int kind, const std::string& bytes) {
    switch (kind) {
      case 0: records_ += framed(bytes); break;
      case 1: records_ += bytes; break;
      case 2: start_ = framed(bytes); break;
      case 3: records_ += encodeSampleRecord(valueOf<Usage>(bytes)); break;
      case 4: records_ += encodeSampleRecord(valueOf<Fault>(bytes)); break;
      default: records_ += encodeSampleRecord(batchOf(bytes)); break;
    }
  }

  void write(const std::string& folder, int rank) const {
    if (records_.empty()) return;
    std::ofstream file(samplesPath(folder, rank));
    file << bytesOf(FileHeader{}) << start_;
    for (const SampleRecord& record : std::initializer_list<SampleRecord>{
             SampledThread{1, 100, "main", true}, Module{StackNode::kFirstModule, "program"},
             ScriptLine{1, "function", "script.py", 1}, UsedFile{1, "file"}})
      file << encodeSampleRecord(record);
    file << records_;
  }

 private:
  template <class Record>
  static Record valueOf(const std::string& bytes) {
    Record record{};
    bytes.copy(reinterpret_cast<char*>(&record), sizeof record);
    return record;
  }

  // Each five bytes are a stack or a sample. A byte's value is small, so that most ids mean something, or
  // near the largest that its field holds.
  SampleBatch batchOf(const std::string& bytes) {
    const auto number = [&](std::size_t at) {
      const auto byte = static_cast<std::uint8_t>(bytes[at]);
      return byte < 240 ? std::uint32_t{byte} : ~std::uint32_t{0} - (255 - byte);
    };
    SampleBatch batch{Ticks{1000} * ++batches_, stacks_ + 1};
    for (std::size_t at = 0; at + 5 <= bytes.size(); at += 5) {
      if (number(at) < 64) {
        batch.stacks.push_back({number(at + 1), number(at + 2), number(at + 3)});
      } else {
        batch.samples.push_back(
            {number(at) - 64, number(at + 1), number(at + 2), number(at + 3), number(at + 4)});
        if (number(at + 4) % 2 != 0)
          batch.counts.push_back(
              {std::int64_t{number(at + 1)} << 31, static_cast<std::int32_t>(number(at + 2))});
      }
    }
    stacks_ += batch.stacks.size();
    return batch;
  }

  std::string start_ = encodeSampleRecord(SamplesStart{0, 10'000'000}) +
                       encodeSampleRecord(Counters{{"PAPI_TOT_INS", "PAPI_TOT_CYC", "third"}});
  std::string records_;
  std::uint32_t batches_ = 0;
  std::uint32_t stacks_ = 0;
};

}  // namespace mpitap::journal

namespace mpitap::trace {

inline void checkSamples(const Job& job) {
  const auto require = [](bool holds) {
    if (!holds) std::abort();
  };
  const SampledCode code(job, false);
  for (StackId id = 1; id < code.stacks.size(); ++id)
    require(code.stacks[id].caller < id && code.stacks[id].frame < code.frames.size());
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    RankSamples samples(job, code, rank);
    std::map<std::uint32_t, Time> latest;  // by thread
    samples.read({.sample =
                      [&](const Sample& sample) {
                        require(sample.stack < code.stacks.size() && samples.threads.contains(sample.thread));
                        require(static_cast<std::size_t>(sample.state) < journal::kThreadStates);
                        require(sample.counts.empty() || sample.counts.size() == code.counters.size());
                        require(sample.length >= 0 && sample.length <= kLatestTime &&
                                sample.time <= kLatestTime);
                        require(std::exchange(latest[sample.thread], sample.time) <= sample.time);
                      },
                  .usage = [&](const Usage& usage) { require(usage.cpu >= 0); },
                  .fault = [&](const Fault& fault) { require(fault.stack < code.stacks.size()); }});
  }
}

}  // namespace mpitap::trace
