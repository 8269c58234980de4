// How the ranks' work compares, and what sharing it evenly would do to each pass.
//
// The work is compared in cells. A region that all ranks pass equally often has a cell for each pass, or in a
// long job for each run of passes. Sharing replaces each such pass by the ranks' mean. All other regions
// together have a cell for each window of time. There the ranks above the mean are scaled down to it. The
// others take the rest on beside their own work or, as far as they have none, while they waited. The job's
// gaps are one more region that all ranks pass, with a cell for each stretch.
#pragma once

#include <vector>

#include "analysis/profile/series.h"
#include "analysis/retime/graph.h"
#include "analysis/retime/workload.h"

namespace mpitap::analysis {

class Balance {
 public:
  // What is added to a pass's work.
  struct Change {
    double ifShared = 0;
    double ifExcessRemoved = 0;  // only the late ranks' passes change
    double noise = 0;            // that `ifShared` evens out too, though no user can
  };

  // Counts the passes of one sweep through the graph.
  class Cursor {
   public:
    explicit Cursor(const Balance& balance)
        : balance_(balance), passes_(balance.ranks_ * balance.common_.size()) {}

    // `work` is the share of the pass that is work, and `region` is the Workload's. The pass stands for
    // `weight` like it, and its span is stretched so.
    [[gnu::always_inline]] Change ofPass(Rank rank, std::uint32_t region, Span pass, double weight,
                                         double work) {
      const double own = work * static_cast<double>(pass.length());
      const std::size_t cell = nextCell(rank, region, weight);
      if (cell != kInWindows) {
        const Cell& all = balance_.cells_[cell];
        return {weight * all.meanPass - own,
                balance_.isLate_[rank] != 0 ? std::min(weight * all.lowPass - own, 0.0) : 0,
                balance_.noise_[cell * balance_.ranks_ + rank]};
      }
      Change change;
      balance_.forEachWindow(
          pass, [&](std::size_t window, Time time) __attribute__((always_inline)) {
            const Transfer& transfer = balance_.transfers_[window * balance_.ranks_ + rank];
            change.ifShared += work * time * transfer.ofWork;
            change.ifExcessRemoved += work * time * transfer.ofExcess;
          });
      return change;
    }

    // The work that the rank takes on in a wait, if the work is shared.
    [[gnu::always_inline]] double ofWait(Rank rank, Span wait) const {
      double added = 0;
      balance_.forEachWindow(
          wait, [&](std::size_t window, Time time) __attribute__((always_inline)) {
            added += time * double{balance_.transfers_[window * balance_.ranks_ + rank].ofWaits};
          });
      return added;
    }

    static constexpr std::size_t kInWindows = SIZE_MAX;
    [[gnu::always_inline]] std::size_t nextCell(Rank rank, std::uint32_t region, double weight) {
      const std::uint32_t common = balance_.commonOf(region);
      if (common == kNotCommon) return kInWindows;
      double& passes = passes_[rank * balance_.common_.size() + common];
      return balance_.common_[common].cellOf(std::exchange(passes, passes + weight));
    }

   private:
    const Balance& balance_;
    std::vector<double> passes_;  // by rank and common region
  };

  Balance(const Results& results, const Workload& workload, const Graph& graph);

  // A sample's weights in the time of the mean late rank, and in that of the mean other.
  std::pair<double, double> weightsOf(const JoinedSample& sample) const;

  // Whether the machine alone explains that ranks are late by turns: by its noise, and by taking their cores.
  bool isNoise() const;
  // The late ranks' excess in the regions that some rank passes at least so often.
  double excessInRegionsPassed(double times) const;

  std::vector<Rank> late;    // those with much more work than the mean, at some time
  bool lateChanges = false;  // they are late at different times, which mostly evens out
  // In the regions that are uneven.
  double lateWork = 0;
  double othersWork = 0;
  RegionKey worstRegion{kNoSite, kNoSite};
  bool worstIsCommon = false;
  double shareOfWorst = 0;  // in the late ranks' excess
  Series excess;

 private:
  static constexpr std::uint32_t kNotCommon = ~0U;

  // A region that all ranks pass equally often.
  struct Common {
    std::uint32_t region;
    std::size_t firstCell;
    std::size_t cells;
    double cellsPerPass;

    [[gnu::always_inline]] std::size_t cellOf(double pass) const {
      return firstCell + std::min<std::size_t>(static_cast<std::int64_t>(pass * cellsPerPass), cells - 1);
    }
  };

  struct Cell {
    double meanPass = 0;
    double lowPass = 0;  // of the ranks that are not above the mean
    double mean = 0;
    double passes = 0;
    Span span{kForever, 0};
    std::uint32_t lateRanks = 0;  // 0 also if its region is even
  };

  // What sharing adds to a rank in a window, for each nanosecond of its work and of its waits there.
  struct Transfer {
    float ofWork = 0;
    float ofWaits = 0;
    float ofExcess = 0;  // the same for removing the excess
  };

  std::uint32_t commonOf(std::uint32_t region) const {
    return region == Workload::kOtherRegions ? kNotCommon : commonOfRegion_[region];
  }
  [[gnu::always_inline]] void forEachWindow(Span span, const auto& visit) const {
    auto window =
        static_cast<std::size_t>(static_cast<double>(std::max<Time>(span.begin, 0)) * windowsPerTime_);
    for (; window + 1 < windows_ && span.end > windowLength_ * Time(window + 1); ++window) {
      const Time end = span.clamp(windowLength_ * Time(window + 1));
      visit(window, end - std::exchange(span.begin, end));
    }
    visit(std::min(window, windows_ - 1), span.length());
  }
  std::span<const float> workIn(std::size_t cell) const {
    return std::span(work_).subspan(cell * ranks_, ranks_);
  }
  bool isLateIn(std::size_t cell, Rank rank) const;

  void chooseCells(const Results& results, bool sampled);
  void readGraph(const Scope& scope, const Graph& graph);
  void addGaps();
  void findMeans();
  void findLateRanks();
  void findNoise(const Common& common);
  double compareCells(std::size_t first, std::size_t count);
  void compareRegions();
  void findTransfers();

  const Workload& workload_;
  Span run_;
  std::size_t ranks_;
  std::vector<double> excessByRegion_;  // this and the next are as Workload::regions
  std::vector<Time> passesByRegion_;
  std::vector<Common> common_;
  std::vector<std::uint32_t> commonOfRegion_;
  std::size_t windows_ = 1;  // their cells come first
  Time windowLength_ = 1;
  double windowsPerTime_ = 0;
  std::vector<Cell> cells_;
  std::size_t recordedCells_ = 0;  // those of the gaps follow
  std::vector<float> work_;        // by cell and rank, as the next
  std::vector<float> noise_;
  std::vector<float> waited_;  // by window and rank, as the next
  std::vector<Transfer> transfers_;
  std::vector<std::uint8_t> isLate_;
  bool latenessLasts_ = false;  // for a good part of the run at a time
};

// By worker and its number for a region.
struct GraphRegion {
  CallSiteId site;  // of the call that follows
  bool isPass;
  std::uint32_t ofWorkload;
};
std::vector<std::vector<GraphRegion>> regionsOf(const Graph& graph, const Workload& workload);

}  // namespace mpitap::analysis
