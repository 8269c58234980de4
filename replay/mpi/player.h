// Makes one rank's steps on MPI. They are calls by their MPI_ names, so that a tracer sees them.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "replay/mpi/collectives.h"

namespace mpitap::replay {

class Player {
 public:
  Player(const Session& session, Buffers& buffers, MPI_Comm control);

  void play(std::monostate /*unused*/) {}
  void play(const ti::Messages& step);
  void play(const ti::Completion& step);
  void play(const ti::Collective& step);
  // Completes the requests that are still open.
  void finish();

 private:
  // What a persistent request is made of.
  using Shape = std::tuple<ti::CommunicatorId, std::int32_t, std::int32_t, std::uint64_t, ti::Mode, bool>;

  struct Open {
    MPI_Request request = MPI_REQUEST_NULL;
    std::optional<Shape> persistent = {};
    std::unique_ptr<Lists> lists = {};
  };

  void block(const ti::Message& end, bool probed);
  void exchange(const ti::Message& send, const ti::Message& receive);
  MPI_Request start(const ti::Message& end, bool persistent);
  void detach(const ti::Message& send);
  void startPersistent(const ti::Messages& step);
  void startPrepared(ti::Start how);
  void complete(ti::Await how);
  void dropIdle();
  std::uint64_t sizeOf(const ti::Message& end) const;

  const ti::Needs& needs_;
  Buffers& buffers_;
  Communicators communicators_;
  absl::flat_hash_map<ti::OperationId, Open> open_;
  absl::flat_hash_map<Shape, std::vector<MPI_Request>> idle_;  // persistent requests, to start again
  std::vector<MPI_Request> requests_;                          // of the call being made
  std::vector<int> indices_;
};

}  // namespace mpitap::replay
