// The ids of the tracks, and how they are described.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/in_job/escape.h"
#include "writers/perfetto/packets.h"

namespace mpitap::writers::perfetto {

// Each location has room for all its tracks' ids. The rows of threads that have only samples are numbered
// after the locations.
enum Slot : std::uint64_t {
  kCalls = 1,
  kProcess,
  kPhases,
  kRecording,
  kState,
  kMemory,
  kThreads,
  kCores,
  kFirstCounter
};
constexpr std::uint64_t trackOf(std::uint32_t location, std::uint64_t slot) {
  return (std::uint64_t{location} + 1) << 8 | slot;
}
constexpr std::uint64_t kNotesTrack = 1;

// Real ones may repeat across hosts. A process has that of its first location.
constexpr std::int32_t tidOf(std::uint32_t location) { return static_cast<std::int32_t>(location + 1); }

// Protobuf's strings must be UTF-8.
inline std::string utf8(std::string_view raw) { return support::legible(raw, "\n\t"); }

inline std::string named(std::string_view name) {
  return encoded<TrackEvent>([&](auto& event) { event.add_string(TrackEvent::Name, utf8(name)); });
}

void describeTrack(Packets& packets, std::uint64_t id, const auto& fill) {
  packets.other([&](protozero::pbf_builder<Packet>& packet) {
    protozero::pbf_builder<Track> track(packet, Packet::TrackDescriptor);
    track.add_uint64(Track::Uuid, id);
    fill(track);
  });
}

inline void describeThreadTrack(Packets& packets, std::uint32_t first, std::uint32_t location,
                                const std::string& name) {
  describeTrack(packets, trackOf(location, kCalls), [&](protozero::pbf_builder<Track>& track) {
    protozero::pbf_builder<ThreadTrack> about(track, Track::Thread);
    about.add_int32(ThreadTrack::Pid, tidOf(first));
    about.add_int32(ThreadTrack::Tid, tidOf(location));
    about.add_string(ThreadTrack::Name, name);
  });
}

}  // namespace mpitap::writers::perfetto
