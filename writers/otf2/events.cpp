#include "writers/otf2/events.h"

#include <algorithm>

#include "model/collectives.h"
#include "support/outside_job/workers.h"
#include "trace/rank_events.h"
#include "writers/otf2/archive.h"
#include "writers/otf2/files.h"
#include "writers/otf2/one_sided.h"
#include "writers/otf2/samples.h"

namespace mpitap::writers {
namespace {
using namespace trace;

// OTF2 has no neighbourhood operations. Only an all-to-all with counts can do what they do: of any other
// operation, a reader may assume that each member waits for all.
OTF2_CollectiveOp operationOf(CollectiveKind kind) {
  using enum CollectiveKind;
  switch (kind) {
    case Barrier: return OTF2_COLLECTIVE_OP_BARRIER;
    case Bcast: return OTF2_COLLECTIVE_OP_BCAST;
    case Gather: return OTF2_COLLECTIVE_OP_GATHER;
    case Gatherv: return OTF2_COLLECTIVE_OP_GATHERV;
    case Scatter: return OTF2_COLLECTIVE_OP_SCATTER;
    case Scatterv: return OTF2_COLLECTIVE_OP_SCATTERV;
    case Allgather: return OTF2_COLLECTIVE_OP_ALLGATHER;
    case Allgatherv: return OTF2_COLLECTIVE_OP_ALLGATHERV;
    case Alltoall: return OTF2_COLLECTIVE_OP_ALLTOALL;
    case Alltoallv:
    case NeighborAllgather:
    case NeighborAllgatherv:
    case NeighborAlltoall:
    case NeighborAlltoallv: return OTF2_COLLECTIVE_OP_ALLTOALLV;
    case Alltoallw:
    case NeighborAlltoallw: return OTF2_COLLECTIVE_OP_ALLTOALLW;
    case Allreduce: return OTF2_COLLECTIVE_OP_ALLREDUCE;
    case Reduce: return OTF2_COLLECTIVE_OP_REDUCE;
    case ReduceScatter: return OTF2_COLLECTIVE_OP_REDUCE_SCATTER;
    case ReduceScatterBlock: return OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK;
    case Scan: return OTF2_COLLECTIVE_OP_SCAN;
    case Exscan: return OTF2_COLLECTIVE_OP_EXSCAN;
    case CreateCommunicator: return OTF2_COLLECTIVE_OP_CREATE_HANDLE;
    case FreeCommunicator: break;
  }
  return OTF2_COLLECTIVE_OP_DESTROY_HANDLE;
}

class RankWriter {
 public:
  RankWriter(const EventContext& context, const RankOrder& order, const Otf2Archive& archive,
             RankContexts* contexts)
      : context_(context),
        refs_(context.refs),
        archive_(archive),
        metricClass_(order.metricClass),
        checksum_(context.job, order.rank),
        events_(context.job, order.rank,
                {.lookahead = Lookahead::Off, .leaveOut = order.leaveOut, .checksum = &checksum_}) {
    for (const LocationId location : context.job.processes[order.rank].locations) {
      lanes_.push_back(
          {.location = location,
           .writer = OTF2_Archive_GetEvtWriter(archive.get(), locationRef(context.job, location)),
           .regions = RegionWriter(contexts)});
    }
    switchTo(lanes_.front().location);
  }

  // A call that has begun by then is written whole.
  [[gnu::noinline]] void writeUntil(Time time) {
    for (const Call* row = events_.peek(); row != nullptr && row->enter <= time; row = events_.peek()) {
      if (row->location != lane_->location) switchTo(row->location);
      events_.take(Sink{*this});
    }
  }

  // Samples stand between a location's calls, once those have begun and while they are recorded.
  std::optional<SampleTarget> targetAt(std::size_t index, Time time) {
    writeUntil(time);
    Lane& lane = lanes_.at(index);
    if (lane.first == OTF2_UNDEFINED_TIMESTAMP || lane.openCalls > 0 || !lane.measuring ||
        static_cast<OTF2_TimeStamp>(time) < lane.last)
      return std::nullopt;
    switchTo(lane.location);
    return SampleTarget{out_, lane.regions, lane.last};
  }

  std::vector<LocationSummary> close() {
    writeUntil(kForever);
    std::vector<LocationSummary> all(lanes_.size());
    for (std::size_t index = 0; index < lanes_.size(); ++index) {
      const Lane& lane = lanes_[index];
      switchTo(lane.location);
      if (lane.first != OTF2_UNDEFINED_TIMESTAMP) endLocation();
      all[index] = {.events = archive_.closeEvents(lane.writer), .first = lane.first, .last = lane.last};
    }
    for (const Total& total : events_.remainder().totals)
      all[indexOf(total.location)].unrecordedCalls += total.calls;
    return all;
  }

  // After close().
  MatchChecksum checksum() const {
    MatchChecksum checksum = checksum_.value();
    checksum.unusual |= !events_.remainder().problems.empty();
    return checksum;
  }

 private:
  // Something that began in an open call, and whose closing record belongs before that call's leave.
  struct Closing {
    Closing(std::uint32_t ofCall, const auto& begun) : depth(ofCall), what(begun) {}

    std::uint32_t depth;
    std::variant<Collective, WindowSync, FileAccess> what;
  };
  struct Lane {
    LocationId location;
    OTF2_EvtWriter* writer;
    RegionWriter regions;
    OTF2_TimeStamp first = OTF2_UNDEFINED_TIMESTAMP;
    OTF2_TimeStamp last = 0;
    std::uint32_t openCalls = 0;
    bool creating = false;  // the open call is a collective that makes a communicator
    bool recording = true;
    bool measuring = true;  // what the archive says of that so far
    std::vector<Closing> closings;
    std::vector<OTF2_MetricValue> counters;
  };

  struct Sink {
    RankWriter& writer;

    [[gnu::always_inline]] void operator()(Time time, const auto& what,
                                           std::span<const std::int64_t> counters = {}) const {
      writer.out_.now = static_cast<OTF2_TimeStamp>(time);
      if (!counters.empty()) writer.takeCounters(counters);
      if (writer.lane_->first == OTF2_UNDEFINED_TIMESTAMP) [[unlikely]]
        writer.beginLocation();
      writer.on(what);
      writer.lane_->last = writer.out_.now;
    }
  };

  // Scalasca credits the time between calls to the region around them, and drops it if there is none.
  void beginLocation() {
    lane_->first = out_.now;
    putCounters();
    lane_->regions.enter(out_, kProgramRegion);
  }

  void endLocation() {
    out_.now = lane_->last;
    setMeasuring(true);
    putCounters();
    lane_->regions.leave(out_, kProgramRegion);
  }

  // Scalasca reads off and on as the enter and leave of a region. So they alternate, end with on, and
  // nest with calls and phases.
  void setMeasuring(bool measuring) {
    if (lane_->measuring == measuring || lane_->openCalls > 0) return;
    lane_->measuring = measuring;
    out_.put<OTF2_EvtWriter_MeasurementOnOff>(measuring ? OTF2_MEASUREMENT_ON : OTF2_MEASUREMENT_OFF);
  }

  std::size_t indexOf(LocationId location) const {
    return static_cast<std::size_t>(std::ranges::lower_bound(lanes_, location, {}, &Lane::location) -
                                    lanes_.begin());
  }
  void switchTo(LocationId location) {
    lane_ = &lanes_[indexOf(location)];
    out_.writer = lane_->writer;
  }

  void closeAtLeave(const auto& what) { lane_->closings.emplace_back(lane_->openCalls, what); }

  void takeCounters(std::span<const std::int64_t> values) {
    lane_->counters.clear();
    for (const std::int64_t value : values) lane_->counters.push_back({.signed_int = value});
    counterTypes_.resize(std::max(counterTypes_.size(), values.size()), OTF2_TYPE_UINT64);
  }

  // Readers need values at every enter and leave, so those without their own repeat the latest.
  void putCounters() {
    if (lane_->counters.empty()) return;
    out_.put<OTF2_EvtWriter_Metric>(metricClass_, static_cast<std::uint8_t>(lane_->counters.size()),
                                    counterTypes_.data(), lane_->counters.data());
  }

  [[gnu::always_inline]] void on(const Enter& enter) {
    const SiteRefs& site = refs_.sites[enter.site];
    ++lane_->openCalls;
    putCounters();
    if (site.source != OTF2_UNDEFINED_SOURCE_CODE_LOCATION) {
      out_.addAttribute<OTF2_AttributeList_AddSourceCodeLocationRef>(kCallSite, site.source);
    }
    if (site.context != OTF2_UNDEFINED_CALLING_CONTEXT)
      out_.addAttribute<OTF2_AttributeList_AddCallingContextRef>(kCallPath, site.context);
    lane_->regions.enter(out_, site.region);
  }

  [[gnu::always_inline]] void on(const Leave& leave) {
    std::vector<Closing>& closings = lane_->closings;
    for (; !closings.empty() && closings.back().depth >= lane_->openCalls; closings.pop_back()) {
      std::visit([this](const auto& what) { end(what); }, closings.back().what);
    }
    --lane_->openCalls;
    lane_->creating = false;
    putCounters();
    const OTF2_RegionRef region = refs_.sites[leave.site].region;
    if (leave.fold) out_.addAttribute<OTF2_AttributeList_AddUint64>(kFoldedCalls, leave.calls);
    if (leave.unfinished) out_.addAttribute<OTF2_AttributeList_AddUint8>(kUnfinished, 1);
    lane_->regions.leave(out_, region);
    setMeasuring(lane_->recording);
  }

  void on(const PhaseMark& mark) {
    setMeasuring(true);
    putCounters();
    if (mark.begins) {
      lane_->regions.enter(out_, refs_.phases[mark.phase]);
    } else {
      lane_->regions.leave(out_, refs_.phases[mark.phase]);
    }
    setMeasuring(lane_->recording);
  }

  void on(const RecordingState& change) {
    lane_->recording = change.recording == Recording::On;
    setMeasuring(lane_->recording);
  }

  template <auto Blocking, auto WithRequest>
  [[gnu::always_inline]] void putMessage(const Message& message) {
    const std::uint32_t peer = context_.members.of(message.communicator, message.peer, message.localPeer);
    const OTF2_CommRef communicator = refs_.communicators[message.communicator];
    if (!message.request) return out_.put<Blocking>(peer, communicator, message.tag, message.bytes);
    out_.put<WithRequest>(peer, communicator, message.tag, message.bytes, message.operation);
  }
  [[gnu::always_inline]] void on(const Send& send) {
    putMessage<OTF2_EvtWriter_MpiSend, OTF2_EvtWriter_MpiIsend>(send);
  }
  [[gnu::always_inline]] void on(const Received& received) {
    putMessage<OTF2_EvtWriter_MpiRecv, OTF2_EvtWriter_MpiIrecv>(received);
  }
  void on(const Post& post) {
    if (post.request) out_.put<OTF2_EvtWriter_MpiIrecvRequest>(post.operation);
  }

  [[gnu::always_inline]] void on(const Finished& finished) {
    const OperationId operation = finished.operation;
    switch (finished.kind) {
      case OperationKind::Send:
        if (finished.outcome != Outcome::Cancelled)
          return out_.put<OTF2_EvtWriter_MpiIsendComplete>(operation);
        [[fallthrough]];
      case OperationKind::Receive: return out_.put<OTF2_EvtWriter_MpiRequestCancelled>(operation);
      case OperationKind::Collective:
        if (!shows(*finished.collective)) return;
        return putCollective<OTF2_EvtWriter_NonBlockingCollectiveComplete>(*finished.collective, operation);
      case OperationKind::RmaOperation: return oneSided_.finish(finished);
      case OperationKind::FileAccess: return files_.finish(finished);
    }
  }

  bool shows(const Collective& collective) const {
    return context_.form == Otf2Form::Whole || !model::infoOf(collective.kind).manages;
  }

  void on(const Collective& collective) {
    if (!shows(collective)) return;
    lane_->creating = collective.kind == CollectiveKind::CreateCommunicator;
    if (collective.request)
      return out_.put<OTF2_EvtWriter_NonBlockingCollectiveRequest>(collective.operation);
    out_.put<OTF2_EvtWriter_MpiCollectiveBegin>();
    closeAtLeave(collective);
  }

  void end(const Collective& collective) {
    if (collective.kind == CollectiveKind::FreeCommunicator &&
        !isPredefined(context_.job, collective.communicator)) {
      out_.put<OTF2_EvtWriter_CommDestroy>(refs_.communicators[collective.communicator]);
    }
    putCollective<OTF2_EvtWriter_MpiCollectiveEnd>(collective);
  }

  template <auto Record>
  void putCollective(const Collective& collective, auto... request) {
    out_.put<Record>(operationOf(collective.kind), refs_.communicators[collective.communicator],
                     rootOf(collective), collective.sent, collective.received, request...);
  }

  std::uint32_t rootOf(const Collective& collective) const {
    if (collective.localRoot == kThisRoot) return OTF2_COLLECTIVE_ROOT_SELF;
    if (collective.localRoot != kNobody) {
      return context_.members.of(collective.communicator, collective.root, collective.localRoot);
    }
    return model::infoOf(collective.kind).hasRoot ? OTF2_COLLECTIVE_ROOT_THIS_GROUP
                                                  : OTF2_COLLECTIVE_ROOT_NONE;
  }

  // Windows and communicators are created inside a collective, which begins with the call.
  void on(const Created& created) {
    const OTF2_TimeStamp entered = lane_->last;
    if (created.kind == ObjectKind::File) return files_.create(created.id);
    if (created.kind == ObjectKind::Window) return oneSided_.create(created.id, entered);
    if (isPredefined(context_.job, created.id) || context_.form == Otf2Form::ForScalasca) return;
    if (!lane_->creating) {
      out_.putAt<OTF2_EvtWriter_MpiCollectiveBegin>(entered);
      closeAtLeave(Collective{
          .communicator = created.id, .localRoot = kNobody, .kind = CollectiveKind::CreateCommunicator});
    }
    out_.put<OTF2_EvtWriter_CommCreate>(refs_.communicators[created.id]);
  }

  void on(const RmaOperation& transfer) { oneSided_.begin(transfer); }
  void on(const WindowSync& sync) {
    oneSided_.begin(sync);
    closeAtLeave(sync);
  }
  void end(const WindowSync& sync) { oneSided_.end(sync); }

  void on(const FileAccess& access) {
    files_.begin(access);
    closeAtLeave(access);
  }
  void end(const FileAccess& access) { files_.end(access); }

  // OTF2 has no records for these.
  void on(const Probe&) {}
  void on(const Awaited&) {}
  void on(const PeerCounts&) {}

  const EventContext& context_;
  const EventRefs& refs_;
  const Otf2Archive& archive_;
  const OTF2_MetricRef metricClass_;
  RankChecksum checksum_;
  RankEvents events_;
  std::vector<OTF2_Type> counterTypes_;
  std::vector<Lane> lanes_;  // by location
  Lane* lane_ = nullptr;     // of the current event
  EventRecordWriter out_{archive_};
  Otf2OneSided oneSided_{context_, out_};
  Otf2Files files_{context_, out_};
};

// A second thread takes more processor time in all, so it must have a core to itself. A metric's record
// points to its values.
bool mayWriteAside(const Job& job, const RankOrder& order) {
  return 2 * order.writersOnHost <= support::allowedCores() && job.processes[order.rank].counters.empty();
}

}  // namespace

MatchChecksum checksumOf(std::span<const RankSummary> ranks) {
  MatchChecksum all;
  for (const RankSummary& rank : ranks) all += rank.checksum;
  return all;
}

RankSummary writeRank(const EventContext& context, const RankOrder& order,
                      const std::filesystem::path& anchor) {
  Otf2Archive archive(anchor, Otf2Archive::Part::Locations, 0);
  OTF2_Archive_OpenEvtFiles(archive.get());
  if (mayWriteAside(context.job, order)) archive.writeEventsAside();
  RankContexts contexts(order.samples);
  RankWriter writer(context, order, archive,
                    contexts.program() == OTF2_UNDEFINED_CALLING_CONTEXT ? nullptr : &contexts);
  RankSummary written;
  if (order.samples.period != 0) {
    written.sampled = writeSamples(context, order, archive, contexts, [&](Time time) {
      return writer.targetAt(order.samples.rows.starterIndex, time);
    });
  }
  written.locations = writer.close();
  written.checksum = writer.checksum();
  written.contexts = contexts.takeOwn();
  OTF2_Archive_CloseEvtFiles(archive.get());

  // Readers want local definitions for each location, even where there is nothing to say.
  OTF2_Archive_OpenDefFiles(archive.get());
  const auto writeEmpty = [&](OTF2_LocationRef location) {
    OTF2_Archive_CloseDefWriter(archive.get(), OTF2_Archive_GetDefWriter(archive.get(), location));
  };
  for (const LocationId location : context.job.processes[order.rank].locations)
    writeEmpty(locationRef(context.job, location));
  for (std::uint32_t row = 1; row <= written.sampled.size(); ++row)
    writeEmpty(sampledLocationRef(context.job, order.rank, row));
  OTF2_Archive_CloseDefFiles(archive.get());
  archive.close();
  return written;
}

}  // namespace mpitap::writers
