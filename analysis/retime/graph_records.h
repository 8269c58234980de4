// The job's dependency graph as bytes. The first pass writes it, and the re-timer reads it for each set of
// scenarios.
//
// Each thread is a lane of numbered points, one at the start of each call that is not local. A collective is
// a short lane of its own, whose point is the latest of its members'. A lane's records of one slice form a
// run.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "analysis/span.h"
#include "journal/format/varint.h"

namespace mpitap::analysis {

// A thread's location; or beyond those, a collective of the slice.
using LaneId = std::uint32_t;

struct Point {
  LaneId lane;
  std::uint32_t index;  // from 0; it may wrap around
};

enum class DependencyKind : std::uint8_t {
  Message,     // a receive needs its send
  HandOver,    // any other need of one rank for some others: a blocked send, a root, a window's epoch
  Rendezvous,  // a send that did not block, but would have if it had come before its receive
  Meeting,     // all need all
  Barrier,     // the same in MPI_Barrier; only the re-timer tells the two apart
  Lock,
  Progress,
};
constexpr std::size_t kDependencyKinds = 7;

enum class RecordType : std::uint8_t {
  Vertex,      // computing, a point, and a call: the region, and the two lengths
  Dependency,  // of the latest call, the latest cause first: kind and lane, point, and how late it came
  Local,       // time in local calls and polls before the next point
  Rare,        // a RareRecord, and its two numbers
};

enum class RareRecord : std::uint8_t {
  // So much of the time in polls was waiting, for the dependencies that follow. If the second number is 1, it
  // counts as the start of the latest vertex's call, and otherwise as a call of its own.
  Polled,
  Computed,   // before a mark: the thread's elapsed and computing time so far
  PhaseMark,  // twice the phase, plus 1 if it begins; and how much of that computing was in its own gaps
  EndsRun,
};

// A control byte has the type and the three numbers' widths, so that neither side branches on a width. Both
// touch up to kLongestRecord bytes.
constexpr std::size_t kLongestRecord = 1 + 3 * sizeof(std::uint64_t);

struct Record {
  RecordType type;
  std::uint64_t first;
  std::uint64_t second;
  std::uint64_t third;

  [[gnu::always_inline]] std::byte* put(std::byte* out) const {
    std::byte* const control = out++;
    const auto putNumber = [&](std::uint64_t number) __attribute__((always_inline)) {
      const unsigned width =
          (number > 0xff ? 1 : 0) + (number > 0xffff ? 1 : 0) + (number > 0xffff'ffff ? 1 : 0);
      std::memcpy(out, &number, sizeof number);
      out += 1U << width;
      return width;
    };
    const unsigned ofFirst = putNumber(first);
    const unsigned ofSecond = putNumber(second);
    const unsigned ofThird = putNumber(third);
    *control =
        static_cast<std::byte>(static_cast<unsigned>(type) << 6 | ofThird << 4 | ofSecond << 2 | ofFirst);
    return out;
  }

  [[gnu::always_inline]] static Record take(const std::byte*& in) {
    static constexpr std::array<std::uint64_t, 4> kMasks{0xff, 0xffff, 0xffff'ffff, ~std::uint64_t{0}};
    const auto control = static_cast<unsigned>(*in++);
    const auto takeNumber = [&](unsigned width) __attribute__((always_inline)) {
      std::uint64_t number = 0;
      std::memcpy(&number, in, sizeof number);
      in += 1U << width;
      return number & kMasks[width];
    };
    return {static_cast<RecordType>(control >> 6), takeNumber(control & 3), takeNumber(control >> 2 & 3),
            takeNumber(control >> 4 & 3)};
  }
};

// A cause is stored by its distance from the point that needs it, which is mostly small.
struct Dependency {
  DependencyKind kind;
  Point cause;
  Time late;  // from the call's start until the cause's; negative if the cause came first

  [[gnu::always_inline]] Record recordAt(Point own) const {
    return {RecordType::Dependency, distance(own.lane, cause.lane) << 3 | static_cast<unsigned>(kind),
            distance(own.index, cause.index), journal::zigzag(late)};
  }

  [[gnu::always_inline]] static Dependency of(const Record& record, Point own) {
    return {static_cast<DependencyKind>(record.first & 7),
            {own.lane + static_cast<LaneId>(journal::unzigzag(record.first >> 3)),
             own.index + static_cast<std::uint32_t>(journal::unzigzag(record.second))},
            journal::unzigzag(record.third)};
  }

 private:
  static std::uint64_t distance(std::uint32_t from, std::uint32_t to) {
    return journal::zigzag(static_cast<std::int32_t>(to - from));
  }
};

struct RunHeader {
  // In place of a lane: the run holds `points` Points of earlier slices, which later ones may still need.
  static constexpr LaneId kKept = ~LaneId{0};

  LaneId lane;
  std::uint32_t firstPoint;
  std::uint32_t points;
  std::uint32_t bytes;
};

}  // namespace mpitap::analysis
