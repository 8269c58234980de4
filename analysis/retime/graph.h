// The job's dependency graph: the workers write it slice by slice, and the leader keeps it in a temporary
// file.
#pragma once

#include <span>
#include <vector>

#include "analysis/retime/graph_records.h"
#include "analysis/timeline/region_index.h"
#include "support/outside_job/scratch_file.h"
#include "support/outside_job/workers.h"

namespace mpitap::analysis {

// In place of a region's first site: the vertex ends no pass that counts.
constexpr CallSiteId kNoPass = ~CallSiteId{0};

// See SliceSampler.
struct SliceRole {
  enum Kind : std::uint8_t { Whole, BeginsWindow, InWindow, LeftOut };

  Kind kind = Whole;
  std::uint64_t calls = 0;
  Time length = 0;
};

class Graph {
 public:
  struct Run : RunHeader {
    const std::byte* records;
  };

  // Reads the slices in order. Threads may each have one.
  class Reader {
   public:
    explicit Reader(const Graph& graph) : graph_(graph) {}

    // Returns false after the last slice.
    bool next();

    std::vector<Run> runs;
    std::vector<Point> kept;
    double weight = 1;  // it stands for so many times its calls

   private:
    const Graph& graph_;
    std::size_t slice_ = 0;
    std::vector<std::byte> bytes_;
  };

  // Each worker numbers the regions in its own way.
  const std::vector<std::vector<RegionKey>>& regionsByWorker() const { return regions_; }
  std::uint32_t workerOf(LocationId location) const { return workers_[location]; }
  bool isSampled() const { return sampled_; }
  std::size_t threads() const { return workers_.size(); }

 private:
  friend class GraphWriter;

  struct Part {
    std::uint64_t offset;
    std::size_t size;
  };

  struct Slice {
    std::vector<Part> parts;
    SliceRole role;
    double weight = 1;
  };

  void weighWindows();

  static constexpr std::size_t kInMemory = 2 << 20;

  support::ScratchFile file_{"the graph of a long trace", kInMemory};
  std::vector<Slice> slices_;
  bool sampled_ = false;
  std::vector<std::vector<RegionKey>> regions_;
  std::vector<std::uint32_t> workers_;
};

class GraphWriter {
 public:
  // Only the leader's graph is filled, and none if it is null.
  GraphWriter(Graph* graph, std::size_t threads, support::WorkerGroup& workers)
      : graph_(graph), threads_(threads), workers_(workers), parcels_(workers.size()) {}

  void beginSlice(SliceRole role) { role_ = role; }
  // Otherwise the slice takes only marks and the ends of runs.
  [[gnu::always_inline]] bool takesCalls() const { return role_.kind != SliceRole::LeftOut; }

  // One run is written at a time.
  void beginRun(Point next);
  void endRun();
  // A lane that lasts for the slice.
  LaneId newLane() {
    return static_cast<LaneId>(threads_ + workers_.index() + workers_.size() * lanesMade_++);
  }

  // Returns its point.
  [[gnu::always_inline]] Point addVertex(std::uint32_t region, Time computing, Time call) {
    put({RecordType::Vertex, region, static_cast<std::uint64_t>(computing),
         static_cast<std::uint64_t>(call)});
    return {next_.lane, next_.index++};
  }
  [[gnu::always_inline]] void add(const Dependency& dependency) { put(dependency.recordAt(next_)); }
  [[gnu::always_inline]] void addLocal(Time time) {
    if (time > 0) put({RecordType::Local, static_cast<std::uint64_t>(time), 0, 0});
  }
  void add(RareRecord what, std::uint64_t one = 0, std::uint64_t other = 0) {
    put({RecordType::Rare, static_cast<std::uint64_t>(what), one, other});
  }

  // A reader remembers the points of a slice and of the one before. This keeps an older one for one slice
  // more.
  void keep(Point point) {
    if (takesCalls()) kept_.push_back(point);
  }

  // All workers call these.
  void endSlice();
  void finish(const RegionIndex& regions, std::vector<std::uint32_t> workerOfLocation);

 private:
  [[gnu::always_inline]] void put(const Record& record) {
    bytes_.endAt(record.put(bytes_.room(kLongestRecord)));
  }

  Graph* graph_;
  std::size_t threads_;
  support::WorkerGroup& workers_;
  support::Parcel bytes_;
  std::vector<support::Parcel> parcels_;
  std::vector<Point> kept_;
  SliceRole role_;
  std::uint32_t lanesMade_ = 0;
  // Of the open run.
  std::size_t headerAt_ = 0;
  std::uint32_t firstPoint_ = 0;
  Point next_{};
};

}  // namespace mpitap::analysis
