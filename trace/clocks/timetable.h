// When one rank began and ended what it did with other hosts.
//
// A send and its receive each know, alone, their channel and their place on it. So do the members of a
// collective. The times are therefore written on sheets whose key both sides can work out, and whoever gets
// all sheets with one key finds the bounds in them, without any journal.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <tuple>
#include <vector>

#include "trace/job.h"

namespace mpitap::trace {

// Where some of a rank's times are kept.
struct Sheet {
  std::uint64_t key;
  std::uint64_t offset;
  std::uint64_t size;
  Rank rank;
  std::uint32_t clock;
};

struct Timetable {
  std::vector<Sheet> sheets;
  bool isDamaged = false;  // then only a Job of all ranks can tell the places of the later operations

  static auto fields(auto& t) { return std::tie(t.sheets, t.isDamaged); }
};

// The ranks that read one clock, lowest first.
struct ClockReaders {
  std::uint32_t clock = 0;
  std::vector<Rank> ranks;

  static auto fields(auto& r) { return std::tie(r.clock, r.ranks); }
};

std::vector<ClockReaders> readersOfClocks(const Job& job);
std::uint32_t clockOf(const Job& job, Rank rank);

// `keep` takes a sheet's bytes, and returns their offset. The Job may be of that rank alone.
Timetable writeTimetable(const Job& job, Rank rank, const ClockReaders& host,
                         const std::function<std::uint64_t(std::span<const std::uint8_t>)>& keep);

// A cause comes before each effect that has the same series and place.
enum class Side : std::uint8_t { Cause, Effect };

struct PlacedTime {
  std::uint64_t place;
  Time time;
};

// Calls `visit` with each series on a sheet, and its times by their places. The bytes must have room behind
// them for a varint's reader.
void readSheet(std::span<const std::uint8_t> bytes,
               const std::function<void(std::uint64_t series, Side, std::span<const PlacedTime>)>& visit);

}  // namespace mpitap::trace
