// DIR/journal/RANK.index: where to begin reading a rank's events, so as to have all that happened from some
// time on. A block decodes alone, but matching needs the counts of all operations before it. The recorder has
// no time to keep those, so the index is made from the finished journal, by a Digest.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "journal/read/block_reader.h"

namespace mpitap::journal {

struct ResumePoint {
  BlockPosition block;
  std::vector<Skipped> before;        // as if the rank had been paused until there
  std::vector<Unended> receives;      // that are open there
  std::vector<std::uint32_t> phases;  // that are open there, outermost first
};

class TimeIndex {
 public:
  // Of a rank with one thread and a closed journal. Reads the index, or else makes it and tries to store it.
  TimeIndex(const std::string& folder, int rank, const ThreadSnapshot& thread);

  // The latest point such that whatever started before it had ended by `time`, if there is one.
  std::optional<ResumePoint> resumeFor(Ticks time) const;

 private:
  struct Checkpoint {
    BlockPosition block;
    Ticks validFrom;
    std::uint64_t countsEnd;  // its counts are those since the checkpoint before
    std::uint32_t receivesEnd;
    std::uint32_t phasesEnd;
  };
  struct Count {
    Envelope envelope;
    std::uint32_t kind;  // a SkippedKind
    std::uint64_t operations;
  };
  struct Receive {
    OperationId id;
    Envelope envelope;
    std::uint32_t padding;
  };
  class Builder;

  std::span<const Receive> receivesAt(std::size_t checkpoint) const;
  bool load(const std::string& path, std::uint64_t eventsSize, std::uint64_t mark);
  void store(const std::string& path, std::uint64_t eventsSize, std::uint64_t mark) const;

  std::vector<Checkpoint> checkpoints_;
  std::vector<Count> counts_;
  std::vector<Receive> receives_;
  std::vector<std::uint32_t> phases_;
};

}  // namespace mpitap::journal
