// A rank is a process and each of its threads a track of calls. What a call does is an instant inside it,
// with the details as arguments; a flow leads from each send's instant to its receive's.
#include "writers/perfetto/perfetto.h"

#include <fmt/core.h>

#include "trace/names.h"
#include "writers/excerpt_slices.h"
#include "writers/perfetto/samples.h"
#include "writers/perfetto/tracks.h"
#include "writers/shared_file.h"

namespace mpitap::writers {
namespace {
using namespace trace;
using namespace perfetto;
using protozero::pbf_builder;

constexpr std::string_view kPerfettoSignature = "\x12\x06mpitap";  // the name of the notes' track, as encoded

// What comes before the events.
class TrackDescriptions {
 public:
  TrackDescriptions(const Job& job, Packets& packets) : job_(job), packets_(packets) {}

  void write(const Excerpt& excerpt) {
    describe(kNotesTrack, [](pbf_builder<Track>& track) { track.add_string(Track::Name, "mpitap"); });
    packets_.leavePlain();  // for the signature
    internSites();
    for (Rank rank = 0; rank < job_.ranks(); ++rank) {
      if (excerpt.includes(rank)) describeRank(rank);
    }
    packets_.leavePlain();  // so that a search of the file finds a small job's command line
  }

 private:
  void describe(std::uint64_t id, const auto& fill) { describeTrack(packets_, id, fill); }

  // A function's id plus one is that of its name, and a site's that of its source location.
  void internSites() {
    packets_.other([&](pbf_builder<Packet>& packet) {
      packet.add_uint32(Packet::SequenceFlags, kStateCleared);
      pbf_builder<InternedData> data(packet, Packet::InternedData);
      for (std::size_t id = 0; id < job_.functions.size(); ++id) {
        pbf_builder<EventName> name(data, InternedData::EventName);
        name.add_uint64(EventName::Id, id + 1);
        name.add_string(EventName::Name, utf8(job_.functions[id]));
      }
      for (std::size_t id = 0; id < job_.sites.size(); ++id) {
        if (job_.sites[id].frames.empty()) continue;
        const Frame& frame = job_.frames[job_.sites[id].frames.front()];
        pbf_builder<Source> source(data, InternedData::Source);
        source.add_uint64(Source::Id, id + 1);
        source.add_string(Source::File, utf8(frame.file.empty() ? frame.module : frame.file));
        source.add_string(Source::Function, utf8(frame.symbol));
        source.add_uint32(Source::Line, static_cast<std::uint32_t>(frame.line));
      }
    });
  }

  void describeRank(Rank rank) {
    const Process& process = job_.processes[rank];
    const LocationId first = process.locations.front();
    describe(trackOf(first, kProcess), [&](pbf_builder<Track>& track) {
      pbf_builder<ProcessTrack> about(track, Track::Process);
      about.add_int32(ProcessTrack::Pid, tidOf(first));
      for (const std::string& word : process.command) about.add_string(ProcessTrack::Command, utf8(word));
      about.add_string(ProcessTrack::Name, fmt::format("rank {}", rank));
    });
    for (const LocationId location : process.locations) describeThread(process, location);
  }

  void describeThread(const Process& process, LocationId location) {
    const LocationId first = process.locations.front();
    const std::string thread = fmt::format("thread {}", job_.locations[location].thread);
    describeThreadTrack(packets_, first, location, thread);
    const auto describeChild = [&](std::uint64_t slot, const std::string& name) {
      describe(trackOf(location, slot), [&](pbf_builder<Track>& track) {
        track.add_string(Track::Name, location == first ? name : name + ", " + thread);
        track.add_uint64(Track::Parent, trackOf(first, kProcess));
        if (slot >= kFirstCounter) track.add_message(Track::Counter, std::string());
      });
    };
    if (!job_.phases.empty()) describeChild(Slot::kPhases, "phases");
    if (job_.hasGaps()) describeChild(kRecording, "recording");
    for (std::size_t index = 0; index < process.counters.size(); ++index) {
      describeChild(kFirstCounter + index, utf8(job_.counters[process.counters[index]]));
    }
  }

  const Job& job_;
  Packets& packets_;
};

// One worker's ranks. Perfetto sorts by time when it loads, so they need only each be in order.
class PerfettoWriter {
 public:
  PerfettoWriter(const Job& job, const Excerpt& excerpt, const SampledCode* code,
                 support::WorkerGroup& workers, const SharedFile& file)
      : job_(job),
        excerpt_(excerpt),
        code_(code),
        source_(job, excerpt, workers),
        file_(file, workers),
        paused_(job.locations.size()) {}

  std::vector<Problem> run() && {
    if (slices_.group.leads()) TrackDescriptions(job_, packets_).write(excerpt_);
    if (code_ != nullptr) addSamples();
    while (source_.next()) {
      for (std::size_t index = 0; index < slices_.size(); ++index) {
        source_.forEachCall(
            index, [&](const Call& call, std::span<const Entry> entries) { add(index, call, entries); });
      }
      flush();
    }
    std::vector<Problem> problems = source_.problems();
    if (code_ != nullptr) problems.insert(problems.end(), code_->problems.begin(), code_->problems.end());
    const Time last = source_.end();
    for (LocationId location = 0; location < paused_.size(); ++location) setPaused(location, last, false);
    for (std::size_t i = 0; slices_.group.leads() && i < problems.size(); ++i)
      packets_.event(last, kNotesTrack, EventType::Instant, named(problems[i].text));
    flush();
    return problems;
  }

 private:
  void flush() {
    file_.append(packets_.bytes());
    packets_.clear();
  }

  // Workers flush together, so one that is done goes on until all are.
  void addSamples() {
    constexpr std::size_t kBytesAtOnce = 1 << 20;
    const auto flushWhileAny = [&](bool more) {
      flush();
      return std::ranges::max(support::allGather(slices_.group, static_cast<char>(more))) != 0;
    };
    if (slices_.group.leads()) internSampledFrames(*code_, packets_);
    SamplePackets samples(job_, *code_, packets_, [&] {
      if (packets_.size() > kBytesAtOnce) flushWhileAny(true);
    });
    for (const Rank rank : slices_.ranks()) {
      if (excerpt_.includes(rank)) samples.addRank(rank, excerpt_.span);
    }
    while (flushWhileAny(false)) continue;
  }

  const std::string& on(CommunicatorId communicator) {
    if (communicator != namedCommunicator_ || communicator_.empty())
      communicator_ =
          annotation("communicator", utf8(communicatorName(job_, namedCommunicator_ = communicator)));
    return communicator_;
  }

  void putCounters(const RankTables& tables, const Call& call, Call::Flag when, Time time) {
    const std::span<const std::int64_t> values = tables.counters(call, when);
    for (std::size_t index = 0; index < values.size(); ++index)
      packets_.event(time, trackOf(call.location, kFirstCounter + index), EventType::Counter,
                     Varint{TrackEvent::CounterValue, static_cast<std::uint64_t>(values[index])});
  }

  void add(std::size_t index, const Call& call, std::span<const Entry> entries) {
    const RankTables& tables = slices_[index];
    const std::uint64_t track = trackOf(call.location, kCalls);
    if (call.has(Call::kBegins)) {
      if (call.has(Call::kCountersAtEnter)) putCounters(tables, call, Call::kCountersAtEnter, call.enter);
      const Site& site = job_.sites[call.site];
      const Varint name{TrackEvent::NameId, site.function + 1};
      site.frames.empty() ? packets_.event(call.enter, track, EventType::Begin, name)
                          : packets_.event(call.enter, track, EventType::Begin, name,
                                           Varint{TrackEvent::SourceId, call.site + 1});
    }
    for (const Entry entry : entries) addEntry(index, call, entry);
    if (call.has(Call::kEnds)) {
      if (call.has(Call::kCountersAtLeave)) putCounters(tables, call, Call::kCountersAtLeave, call.leave);
      packets_.event(
          call.leave, track, EventType::End,
          Number{"folded calls",
                 call.has(Call::kFold) ? static_cast<std::int64_t>(tables.foldOf(call).calls) : -1},
          Number{"unfinished", call.has(Call::kUnfinished) ? 1 : -1});
    } else {
      addMark(call);
    }
  }

  void addMark(const Call& call) {
    if (call.has(Call::kPhaseBegins))
      packets_.event(call.enter, trackOf(call.location, Slot::kPhases), EventType::Begin,
                     named(job_.phases[call.site]));
    if (call.has(Call::kPhaseEnds))
      packets_.event(call.enter, trackOf(call.location, Slot::kPhases), EventType::End);
    if (call.has(Call::kRecording))
      setPaused(call.location, call.enter, static_cast<Recording>(call.site) != Recording::On);
  }

  void setPaused(LocationId location, Time time, bool paused) {
    if (paused == paused_[location]) return;
    packets_.event(time, trackOf(location, kRecording), paused ? EventType::Begin : EventType::End,
                   paused ? named("not recorded") : "");
    paused_[location] = paused;
  }

  void putMessage(Time time, LocationId location, const std::string& name, const MessageEnd& end,
                  Fixed64 flow) {
    packets_.event(time, trackOf(location, kCalls), EventType::Instant, name, Number{"peer", end.peer},
                   Number{"tag", end.tag}, Number{"bytes", static_cast<std::int64_t>(end.bytes)},
                   on(end.communicator), flow);
  }

  [[gnu::always_inline]] void addEntry(std::size_t index, const Call& call, Entry entry) {
    const RankTables& tables = slices_[index];
    if (entry.kind() == Entry::kSendStarts) {
      const MessageEnd& send = tables.sends[entry.row()];
      if (send.state != State::Cancelled)
        putMessage(call.enter, call.location, send_, send,
                   {TrackEvent::Flow,
                    excerpt_.includes(send.peer) ? messageId(job_, send.location, send.operation) : 0});
    } else if (entry.kind() == Entry::kReceiveEnds) {
      const MessageEnd& receive = tables.receives[entry.row()];
      const Moment* const send = matching_.sendOf(index, entry.row());
      const bool linked = send != nullptr && excerpt_.holds(send->location, send->time);
      if (receive.state == State::Completed)
        putMessage(call.leave, call.location, receive_, receive,
                   {TrackEvent::EndingFlow, linked ? matching_.messageIdOf(index, entry.row()) : 0});
    } else if (entry.kind() == Entry::kCollectiveStarts) {
      addCollective(call, tables.collectives[entry.row()]);
    } else if (entry.kind() == Entry::kOtherStarts) {
      addOther(call, tables.others[entry.row()]);
    }
  }

  void addCollective(const Call& call, const CollectivePart& part) {
    const Collective& collective = part.collective;
    if (part.of.on != ObjectKind::Communicator) return;
    packets_.event(call.enter, trackOf(call.location, kCalls), EventType::Instant, collective_,
                   on(collective.communicator), Number{"root", collective.root},
                   Number{"sent", static_cast<std::int64_t>(collective.sent)},
                   Number{"received", static_cast<std::int64_t>(collective.received)});
  }

  void addOther(const Call& call, const OtherOperation& row) {
    const std::uint64_t track = trackOf(call.location, kCalls);
    if (const auto* const transfer = std::get_if<RmaOperation>(&row.what)) {
      packets_.event(
          call.enter, track, EventType::Instant, named(kRmaNames[static_cast<std::size_t>(transfer->kind)]),
          annotation("window", utf8(windowName(job_, transfer->window))), Number{"target", transfer->target},
          Number{"sent", static_cast<std::int64_t>(transfer->sent)},
          Number{"received", static_cast<std::int64_t>(transfer->received)});
    } else if (const auto* const access = std::get_if<FileAccess>(&row.what)) {
      packets_.event(
          call.enter, track, EventType::Instant, named(kAccessNames[static_cast<std::size_t>(access->kind)]),
          annotation("file", utf8(job_.files[access->file].path)), Number{"offset", access->offset},
          Number{"bytes", static_cast<std::int64_t>(access->bytes)});
    }
  }

  const Job& job_;
  const Excerpt& excerpt_;
  const SampledCode* code_;
  ExcerptSlices source_;
  Slices& slices_ = source_.slices;
  Matching<>& matching_ = source_.matching;
  SharedFile::Appender file_;
  Packets packets_;
  const std::string send_ = named("send");
  const std::string receive_ = named("receive");
  const std::string collective_ = named("collective");
  CommunicatorId namedCommunicator_ = 0;  // the latest
  std::string communicator_;
  std::vector<bool> paused_;  // by location
};

}  // namespace

std::vector<Problem> writePerfetto(const Job& job, const std::filesystem::path& path,
                                   const SampledCode* samples, const Selection& selection) {
  const Excerpt excerpt(job, selection);
  SharedFile file(path, kPerfettoSignature);
  std::vector<Problem> problems = fromWorkers(job, [&](support::WorkerGroup& workers) {
    return PerfettoWriter(job, excerpt, samples, workers, file).run();
  });
  file.publish();
  return problems;
}

}  // namespace mpitap::writers
