// Writes the journals of a job that never ran, with the recorder's own writer.
//
//   JobBuilder job(2);                   // in a temporary folder, which it removes
//   job[0].call("MPI_Init", 0, 10).send({20, 25}, 1, 7, 64).call("MPI_Finalize", 90, 100);
//   job[1].call("MPI_Init", 0, 10).receive({12, 30}, 0, 7, 64).call("MPI_Finalize", 90, 100);
//   const trace::Job opened(job.finish());
//
// A tick is a nanosecond, and with the default Host the times given here are those of the trace.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bench/sample_builder.h"
#include "journal/format/definitions.h"
#include "journal/write/block_store.h"
#include "journal/write/event_writer.h"

namespace mpitap::bench {

using journal::ObjectId;
using journal::OperationId;
using journal::Ticks;

constexpr ObjectId kWorldObject = 1;

// When a call is made, and from where.
struct When {
  Ticks enter;
  Ticks leave;
  std::uint64_t address = 0;  // tells call sites apart; 0 gives the site no frame
};

struct Host {
  std::string name = "host";
  std::int64_t wallNs = 1'700'000'000'000'000'000;  // at tick 0
};

class RankBuilder;

// Peers and roots are ranks in the communicator.
class ThreadBuilder {
 public:
  ThreadBuilder(RankBuilder& rank, const journal::BlockStore::Place& place);

  ThreadBuilder& call(const std::string& function, Ticks enter, Ticks leave);
  ThreadBuilder& send(When when, int peer, int tag, std::uint64_t bytes, ObjectId on = kWorldObject);
  ThreadBuilder& receive(When when, int peer, int tag, std::uint64_t bytes, ObjectId on = kWorldObject);
  OperationId isend(When when, int peer, int tag, std::uint64_t bytes, ObjectId on = kWorldObject);
  OperationId irecv(When when, int peer, int tag, ObjectId on = kWorldObject);
  // MPI_Wait or MPI_Waitall.
  ThreadBuilder& wait(When when, const std::vector<OperationId>& completed,
                      const std::vector<journal::Received>& received);
  // Fills in the communicator, if it is 0.
  ThreadBuilder& collective(const std::string& function, When when, journal::Collective collective);
  // `calls` unsuccessful polls over `when`, which took `inMpi` together.
  ThreadBuilder& polls(const std::string& function, When when, std::uint32_t calls, std::uint32_t inMpi);

  // For anything else: enter(), records through `writer`, and leave() unless the rank is to die there.
  ThreadBuilder& enter(const std::string& function, Ticks time, std::uint64_t address = 0);
  ThreadBuilder& leave(Ticks time);

  journal::BlockStore store{journal::Packing::Never};  // so that the same calls give the same bytes
  journal::EventWriter writer;
  // For the next call, if the rank has defined counters.
  std::vector<std::int64_t> countersAtEnter;
  std::vector<std::int64_t> countersAtLeave;

 private:
  RankBuilder& rank_;
};

class RankBuilder {
 public:
  RankBuilder(std::string journalFolder, int rank, int size, const Host& host, const std::string& jobKey);

  ThreadBuilder& thread(std::uint32_t index = 0);
  void define(const journal::Definition& definition);
  journal::SiteId site(const std::string& function, std::uint64_t address = 0);
  std::uint32_t group(const std::vector<std::int32_t>& members);
  // All members give the same identity, above 1.
  ObjectId communicator(std::uint64_t identity, const std::vector<std::int32_t>& members,
                        const std::vector<std::int32_t>& remote = {});
  ObjectId newObject() { return ++objects_; }

  // From then on, a call's address is its line in that file. Each line may call one function.
  void takeLinesFrom(std::string file) { source_ = std::move(file); }

  void sampleEvery(Ticks period) { samples_.emplace(period, period * rank_ / 7 + 17); }
  SampleBuilder& samples() { return samples_.value(); }

  // Either ends the rank and frees its memory.
  void finalize();
  void kill();

  Ticks lastLeave = 0;  // where its last anchor goes

 private:
  std::string folder_;
  int rank_;
  std::int64_t wallNs_;
  std::string definitions_;
  std::string source_;
  std::map<std::uint32_t, std::unique_ptr<ThreadBuilder>> threads_;
  std::map<std::pair<std::string, std::uint64_t>, journal::SiteId> sites_;
  std::optional<SampleBuilder> samples_;
  std::uint32_t groups_ = 1;
  ObjectId objects_ = kWorldObject;
  bool finalized_ = false;
  bool ended_ = false;
};

class JobBuilder {
 public:
  // Without a folder, it makes a temporary one that lasts as long as the builder.
  explicit JobBuilder(int ranks, std::filesystem::path folder = {});
  JobBuilder(const JobBuilder&) = delete;
  JobBuilder& operator=(const JobBuilder&) = delete;
  ~JobBuilder();

  // A rank that is never asked for has no journal. The first call decides its host.
  RankBuilder& rank(int rank, const Host& host = {});
  ThreadBuilder& operator[](int index) { return rank(index).thread(); }

  // Finalizes the ranks that have not ended, and returns the trace's folder.
  const std::filesystem::path& finish();
  const std::filesystem::path& folder() const { return folder_; }

 private:
  int size_;
  bool temporary_;
  std::filesystem::path folder_;
  std::map<int, RankBuilder> ranks_;
};

}  // namespace mpitap::bench
