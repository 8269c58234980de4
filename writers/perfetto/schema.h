// The fields of Perfetto's protos/perfetto/trace that we write.
#pragma once

#include <cstdint>

namespace mpitap::writers::perfetto {

enum class Trace : std::uint32_t { Packet = 1 };

enum class Packet : std::uint32_t {
  Timestamp = 8,
  Sequence = 10,
  TrackEvent = 11,
  InternedData = 12,
  SequenceFlags = 13,
  Compressed = 50,
  TrackDescriptor = 60,
  PerfSample = 66,
};
enum SequenceFlag : std::uint32_t { kStateCleared = 1, kNeedsState = 2 };

enum class Track : std::uint32_t { Uuid = 1, Name = 2, Process = 3, Thread = 4, Parent = 5, Counter = 8 };
enum class ProcessTrack : std::uint32_t { Pid = 1, Command = 2, Name = 6 };
enum class ThreadTrack : std::uint32_t { Pid = 1, Tid = 2, Name = 5 };
enum class CounterTrack : std::uint32_t { Unit = 3 };
enum CounterUnit : std::int32_t { kCountUnit = 2, kBytesUnit = 3 };

enum class TrackEvent : std::uint32_t {
  Annotation = 4,
  Type = 9,
  NameId = 10,
  Track = 11,
  Name = 23,
  CounterValue = 30,
  SourceId = 34,
  RealCounterValue = 44,
  Flow = 47,
  EndingFlow = 48,
  Callstack = 56,
};
enum class EventType : std::int32_t { Begin = 1, End = 2, Instant = 3, Counter = 4 };

enum class Annotation : std::uint32_t { Integer = 4, String = 6, Name = 10 };

enum class InternedData : std::uint32_t {
  EventName = 2,
  Source = 4,
  FunctionName = 5,
  Frame = 6,
  Callstack = 7,
  MappingPath = 17,
  SourcePath = 18,
  Mapping = 19
};
enum class EventName : std::uint32_t { Id = 1, Name = 2 };
enum class Source : std::uint32_t { Id = 1, File = 2, Function = 3, Line = 4 };

enum class InternedText : std::uint32_t { Id = 1, Text = 2 };
enum class Mapping : std::uint32_t { Id = 1, Path = 7 };
enum class StackFrame : std::uint32_t { Id = 1, Function = 2, Mapping = 3, Address = 4, File = 5, Line = 6 };
enum class Callstack : std::uint32_t { Id = 1, Frame = 2 };
enum class PerfSample : std::uint32_t { Pid = 2, Tid = 3, Callstack = 4 };

}  // namespace mpitap::writers::perfetto
