// A thread's calls by their leaves, each with its operations. Those have a lane of their own, whose chunks
// end where the calls' do, so a reader who wants only the calls passes them by.
#pragma once

#include <span>
#include <vector>

#include "analysis/detail/lane.h"
#include "analysis/detail/records.h"

namespace mpitap::analysis {

class CallLane {
 public:
  [[gnu::always_inline]] void add(ChunkStore& store, const CallRecord& call,
                                  std::span<const OperationRecord> operations) {
    calls_.append(store, call);
    for (const OperationRecord& operation : operations) operations_.append(store, operation);
    if (calls_.isFull(store) || operations_.isFull(store)) seal(store);
  }

  void close(ChunkStore& store) {
    if (calls_.hasOpenChunk()) seal(store);
    calls_.close(store);
    operations_.close(store);
  }

  const Lane<CallRecord>& calls() const { return calls_; }

  // Calls visit(call, operations) with each call of the chunk at that index in calls().
  void forEachIn(const ChunkStore& store, std::size_t index, const auto& visit) const {
    ChunkReader<OperationRecord> reader(store, operations_.chunks()[index]);
    std::vector<OperationRecord> room;
    Lane<CallRecord>::forEachIn(store, calls_.chunks()[index], [&](const CallRecord& call) {
      if (room.size() < call.operations) room.resize(call.operations);
      const std::span<OperationRecord> operations(room.data(), call.operations);
      for (OperationRecord& operation : operations) {
        reader.take(operation);
        operation.entered = call.enter;
      }
      visit(call, std::span<const OperationRecord>(operations));
    });
  }

 private:
  void seal(ChunkStore& store) {
    calls_.seal(store);
    operations_.seal(store);
  }

  Lane<CallRecord> calls_;
  Lane<OperationRecord> operations_;
};

}  // namespace mpitap::analysis
