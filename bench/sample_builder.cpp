#include "bench/sample_builder.h"

#include <algorithm>
#include <utility>

#include "journal/format/format.h"

namespace mpitap::bench {

using journal::Ticks;

namespace {

// No sampler's period is over a second, so rarer samples have been thinned and stand for many periods.
std::uint32_t periodsIn(Ticks interval) { return static_cast<std::uint32_t>(interval / 1'000'000'001 + 1); }

}  // namespace

SampleBuilder::SampleBuilder(Ticks period, Ticks offset) : period_(period), offset_(offset % period) {
  const journal::FileHeader header;
  bytes_.assign(reinterpret_cast<const char*>(&header), sizeof header);
  add(journal::SamplesStart{0, period / periodsIn(period)});
}

journal::StackNode SampleBuilder::nodeOf(std::uint32_t caller, const std::string& frame) {
  if (frame == "MPI") return {caller, journal::StackNode::kInMpi, 0};
  const auto [line, isNew] = lines_.try_emplace(frame, lines_.size() + 1);
  const std::size_t at = frame.find('@');
  if (isNew && at == std::string::npos) add(journal::ScriptLine{line->second, frame, "model.c", 1});
  if (isNew && at != std::string::npos)
    add(journal::ScriptLine{line->second, frame.substr(0, at), frame.substr(at + 1), 0});
  return {caller, journal::StackNode::kScript, line->second};
}

std::uint32_t SampleBuilder::stackOf(const Stack& stack, journal::SampleBatch& batch) {
  std::uint32_t id = 0;
  for (const std::string& frame : stack) {
    const auto [entry, isNew] = stacks_.try_emplace({id, frame}, stacks_.size() + 1);
    if (isNew) batch.stacks.push_back(nodeOf(id, frame));
    id = entry->second;
  }
  return id;
}

void SampleBuilder::add(Ticks begin, Ticks end, const Doing& doing) {
  while (threads_ < doing.thread) {
    ++threads_;
    add(journal::SampledThread{threads_, tidOf(threads_), "thread", threads_ == 1});
  }
  last_ = std::max(last_, end);
  std::vector<double>& counted = counted_[doing.thread];
  counted.resize(std::max(counted.size(), doing.rates.size()));
  auto countUntil = [&, since = begin](Ticks time) mutable {
    const auto length = static_cast<double>(time - std::exchange(since, time));
    for (std::size_t counter = 0; counter < doing.rates.size(); ++counter)
      counted[counter] += doing.rates[counter] * length;
  };
  for (Ticks time = (begin + offset_) / period_ * period_ + period_ - offset_; time <= end; time += period_) {
    journal::SampleBatch batch{time, static_cast<std::uint32_t>(stacks_.size() + 1)};
    const auto [file, isNew] = files_.try_emplace(doing.file, doing.file.empty() ? 0 : files_.size() + 1);
    if (isNew && file->second != 0) add(journal::UsedFile{file->second, doing.file});
    batch.samples.push_back(
        {std::uint64_t{doing.thread} << journal::Sample::kStateBits | static_cast<unsigned>(doing.state), 0,
         stackOf(doing.stack, batch), periodsIn(period_), file->second});
    countUntil(time);
    if (!doing.rates.empty()) {
      batch.counts.emplace_back(counted.begin(), counted.end());
      std::ranges::fill(counted, 0);
    }
    add(batch);
  }
  countUntil(end);
}

std::string SampleBuilder::finish(bool whole) {
  if (whole) add(journal::SamplesEnd{last_});
  return std::move(bytes_);
}

}  // namespace mpitap::bench
