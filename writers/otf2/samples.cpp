#include "writers/otf2/samples.h"

#include <algorithm>

namespace mpitap::writers {
namespace {

class Otf2Samples {
 public:
  Otf2Samples(const EventContext& context, const RankOrder& order, const Otf2Archive& archive,
              RankContexts& contexts, const StarterAt& starterAt)
      : code_(*context.code),
        refs_(order.samples),
        archive_(archive),
        starterAt_(starterAt),
        samples_(context.job, code_, order.rank) {
    for (std::uint32_t row = 1; row <= refs_.rows.names.size(); ++row) {
      const OTF2_LocationRef location = sampledLocationRef(context.job, order.rank, row);
      rows_.push_back(
          {{archive, OTF2_Archive_GetEvtWriter(archive.get(), location)}, RegionWriter(&contexts)});
    }
  }

  std::vector<SampledLocation> write() {
    samples_.read({.sample = [this](const trace::Sample& sample) { add(sample); }});
    std::vector<SampledLocation> written;
    for (Row& row : rows_) {
      row.out.now = row.last;
      if (row.first != OTF2_UNDEFINED_TIMESTAMP) row.regions.leave(row.out, kProgramRegion);
      written.push_back(
          {refs_.rows.names[written.size()],
           {.events = archive_.closeEvents(row.out.writer), .first = row.first, .last = row.last}});
    }
    return written;
  }

 private:
  struct Row {
    EventRecordWriter out;
    RegionWriter regions;
    OTF2_TimeStamp first = OTF2_UNDEFINED_TIMESTAMP;
    OTF2_TimeStamp last = 0;
    const SampledRows::Thread* thread = nullptr;  // of its latest sample
  };

  OTF2_CallingContextRef contextOf(trace::StackId stack) {
    for (; knownStacks_ < std::min(samples_.stackIds.size(), refs_.stacks.size()); ++knownStacks_)
      stackContexts_.try_emplace(samples_.stackIds[knownStacks_], refs_.stacks[knownStacks_]);
    const auto found = stackContexts_.find(stack);
    return stack == trace::kNoStack || found == stackContexts_.end() ? refs_.program : found->second;
  }

  SampleTarget targetIn(Row& row, const SampledRows::Thread& thread, trace::Time time) const {
    if (row.thread == nullptr) {
      row.first = row.last = row.out.now = static_cast<OTF2_TimeStamp>(time);
      row.regions.enter(row.out, kProgramRegion);
    } else if (row.thread != &thread) {
      // Readers draw a sample until the next, which must not carry a thread past its end.
      row.out.now = row.last;
      row.regions.sample(row.out, refs_.program, kEndedState, false, refs_.generator);
    }
    row.thread = &thread;
    return {row.out, row.regions, row.last};
  }

  void add(const trace::Sample& sample) {
    const SampledRows::Thread* const thread = refs_.rows.find(sample.thread);
    if (thread == nullptr) return;
    const bool starter = thread->row == SampledRows::kStarter;
    if (starter && sample.stack != trace::kNoStack && code_.stacks[sample.stack].kind == trace::Stack::InMpi)
      return;  // its calls tell that exactly
    const OTF2_CallingContextRef stack = contextOf(sample.stack);
    const OTF2_StringRef state =
        sample.state == trace::ThreadState::Running ? OTF2_UNDEFINED_STRING : stateRef(sample.state);
    forEachInstant(sample, refs_.period, [&](trace::Time time) {
      const std::optional<SampleTarget> target =
          starter ? starterAt_(time) : targetIn(rows_[thread->row - 1], *thread, time);
      if (!target) return;
      target->last = target->out.now = std::max(target->last, static_cast<OTF2_TimeStamp>(time));
      target->regions.sample(target->out, stack, state, usesCore(sample.state), refs_.generator);
    });
  }

  const trace::SampledCode& code_;
  const SampleRefs& refs_;
  const Otf2Archive& archive_;
  const StarterAt& starterAt_;
  trace::RankSamples samples_;
  std::vector<Row> rows_;
  absl::flat_hash_map<trace::StackId, OTF2_CallingContextRef> stackContexts_;
  std::size_t knownStacks_ = 0;  // of the rank's file
};

}  // namespace

std::vector<SampledLocation> writeSamples(const EventContext& context, const RankOrder& order,
                                          const Otf2Archive& archive, RankContexts& contexts,
                                          const StarterAt& starterAt) {
  return Otf2Samples(context, order, archive, contexts, starterAt).write();
}

}  // namespace mpitap::writers
