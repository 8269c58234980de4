#include "analysis/retime/balance.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "analysis/retime/lane_reader.h"
#include "analysis/retime/lasting_part.h"

namespace mpitap::analysis {
namespace {

constexpr std::size_t kMostCellsOfAllRanks = 1 << 20;
constexpr std::size_t kMostCells = 1 << 13;
constexpr std::size_t kMostCellsIfSampled = 1 << 8;  // the ranks' passes are then counted only roughly alike

// The end of a run or of a time filter may cut one pass off, and so may each edge of a gap.
bool isPassedAlike(const ComputeRegion& region, std::size_t ranks, bool hasGaps) {
  const RankSum& passes = region.mainPasses;
  const Time cut = hasGaps ? 3 : 1;
  return passes.ranks() == ranks && passes.most - passes.least(ranks) <= (passes.most > 2 * cut ? cut : 0);
}

}  // namespace

std::vector<std::vector<GraphRegion>> regionsOf(const Graph& graph, const Workload& workload) {
  std::vector<std::vector<GraphRegion>> all;
  for (const std::vector<RegionKey>& keys : graph.regionsByWorker()) {
    all.emplace_back();
    for (const RegionKey& key : keys)
      all.back().push_back({key.second, key.first != kNoPass, workload.regionOf(key)});
  }
  return all;
}

Balance::Balance(const Results& results, const Workload& workload, const Graph& graph)
    : workload_(workload), run_(results.run), ranks_(workload.ranks.size()) {
  chooseCells(results, graph.isSampled());
  readGraph(results.scope, graph);
  recordedCells_ = cells_.size();
  if (!workload.gaps.empty()) addGaps();
  findMeans();
  findLateRanks();
  noise_.resize(work_.size());
  for (const Common& common : common_) findNoise(common);
  compareRegions();
  findTransfers();
}

void Balance::chooseCells(const Results& results, bool sampled) {
  std::vector<const ComputeRegion*> alike;
  const ComputeRegion* loop = nullptr;  // the longest of the others that repeats
  double timeAlike = 0;
  passesByRegion_.resize(workload_.regions.size());
  for (const ComputeRegion& region : results.profile.regions) {
    const std::uint32_t id = workload_.regionOf({region.from, region.to});
    if (id != Workload::kOtherRegions) passesByRegion_[id] = region.mainPasses.most;
    if (isPassedAlike(region, ranks_, !workload_.gaps.empty()) && id != Workload::kOtherRegions) {
      alike.push_back(&region);
      timeAlike += static_cast<double>(region.time.total);
    } else if (loop == nullptr && region.mainPasses.most >= kPassesToCompare) {
      loop = &region;
    }
  }
  const Time windows = loop != nullptr ? loop->mainPasses.most / kPassesToCompare : 1;
  windows_ = results.inPhase ? 1 : std::min<std::size_t>(windows, Series::kBins);
  windowLength_ = results.elapsed() / static_cast<Time>(windows_) + 1;
  windowsPerTime_ = 1.0 / static_cast<double>(windowLength_);

  const std::size_t budget =
      std::min(kMostCellsOfAllRanks / ranks_, sampled ? kMostCellsIfSampled : kMostCells);
  std::size_t cells = windows_;
  commonOfRegion_.assign(workload_.regions.size(), kNotCommon);
  for (const ComputeRegion* const region : alike) {
    const auto passes = static_cast<std::size_t>(region->mainPasses.most);
    const auto own =
        std::clamp<std::size_t>(std::lround(budget * share(region->time.total, timeAlike)), 1, passes);
    const std::uint32_t id = workload_.regionOf({region->from, region->to});
    commonOfRegion_[id] = static_cast<std::uint32_t>(common_.size());
    common_.push_back({id, std::exchange(cells, cells + own), own, share(own, passes)});
  }
  cells_.resize(cells);
  for (Time window = 0; window < static_cast<Time>(windows_); ++window)
    cells_[window].span = {window * windowLength_, (window + 1) * windowLength_};
}

void Balance::readGraph(const Scope& scope, const Graph& graph) {
  // Millions of short passes would be lost in a sum of single precision.
  std::vector<double> work(cells_.size() * ranks_);
  std::vector<double> waited(windows_ * ranks_);
  const std::vector<std::vector<GraphRegion>> regions = regionsOf(graph, workload_);
  std::vector<LaneReader> lanes(ranks_);
  Cursor cursor(*this);
  for (Graph::Reader reader(graph); reader.next();) {
    for (const Graph::Run& run : reader.runs) {
      if (run.lane >= graph.threads()) continue;
      const Rank rank = scope.job.locations[run.lane].rank;
      if (run.lane != scope.mainThread(rank)) continue;
      const std::vector<GraphRegion>& own = regions[graph.workerOf(run.lane)];
      const auto addPass = [&](std::uint32_t number, Time length, Span pass) __attribute__((always_inline)) {
        const GraphRegion region = own[number];
        if (!region.isPass) return;
        const double part = workload_.classes[workload_.classOf(rank, region.ofWorkload, length)].work;
        const std::size_t cell = cursor.nextCell(rank, region.ofWorkload, reader.weight);
        if (cell == Cursor::kInWindows)
          return forEachWindow(
              pass, [&](std::size_t window, Time time) { work[window * ranks_ + rank] += part * time; });
        work[cell * ranks_ + rank] += part * pass.length();
        Cell& all = cells_[cell];
        all.passes += reader.weight;
        all.span = {std::min(all.span.begin, pass.begin), std::max(all.span.end, pass.end)};
      };
      lanes[rank].read(
          run, reader.weight, addPass, [&](Span wait) __attribute__((always_inline)) {
            forEachWindow(wait,
                          [&](std::size_t window, Time time) { waited[window * ranks_ + rank] += time; });
          });
    }
  }
  work_.assign(work.begin(), work.end());
  waited_.assign(waited.begin(), waited.end());
}

void Balance::addGaps() {
  const GapLoad& gaps = workload_.gaps;
  const std::uint32_t region = workload_.regionOf(kRegionOfGaps);
  commonOfRegion_[region] = static_cast<std::uint32_t>(common_.size());
  common_.push_back({region, cells_.size(), Stretches::kCount, 1});
  for (std::size_t stretch = 0; stretch < Stretches::kCount; ++stretch) {
    const Span span = gaps.stretches[stretch];
    cells_.push_back(
        {.passes = static_cast<double>(ranks_), .span = {span.begin - run_.begin, span.end - run_.begin}});
    for (const auto& rank : gaps.cells)
      work_.push_back(
          static_cast<float>(rank[stretch].computing * workload_.classes[rank[stretch].passClass].work));
  }
}

void Balance::findMeans() {
  for (std::size_t index = 0; index < cells_.size(); ++index) {
    const std::span<const float> work = workIn(index);
    Cell& cell = cells_[index];
    cell.mean = std::accumulate(work.begin(), work.end(), 0.0) / static_cast<double>(ranks_);
    double low = 0;
    double lowRanks = 0;
    for (const float own : work) {
      low += own <= cell.mean ? own : 0;
      lowRanks += own <= cell.mean ? 1 : 0;
    }
    const double passes = index < windows_ ? 1 : cell.passes / static_cast<double>(ranks_);
    cell.meanPass = share(cell.mean, passes);
    cell.lowPass = share(share(low, lowRanks), passes);
  }
}

void Balance::findLateRanks() {
  std::vector<double> above(ranks_);
  std::vector<double> net(ranks_);
  std::vector<double> netByPart(ranks_ * kPartsOfRun);
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
    // A stretch is too long to show what evens out from pass to pass, so the recorded passes tell of that.
    for (std::size_t rank = 0; cell == recordedCells_ && rank < ranks_; ++rank)
      above[rank] += workload_.gaps.timesRecorded * (above[rank] - std::max(net[rank], 0.0));
    const double when = std::clamp(share(cells_[cell].span.begin, run_.length()), 0.0, 1.0);
    const std::size_t part = std::min(static_cast<std::size_t>(when * kPartsOfRun), kPartsOfRun - 1);
    for (std::size_t rank = 0; rank < ranks_; ++rank) {
      const double more = workIn(cell)[rank] - cells_[cell].mean;
      above[rank] += std::max(more, 0.0);
      net[rank] += more;
      netByPart[part * ranks_ + rank] += more;
    }
  }
  // Chance puts every rank above the mean now and then. So what lasts decides, unless most of it evens out.
  const auto sumOf = [](const std::vector<double>& excesses) {
    return std::transform_reduce(excesses.begin(), excesses.end(), 0.0, std::plus(),
                                 [](double more) { return std::max(more, 0.0); });
  };
  lateChanges = 2 * sumOf(net) < sumOf(above);
  latenessLasts_ = sumOf(netByPart) >= kMostLasting * sumOf(above);
  late = ranksWithMuch(lateChanges ? above : net);
  isLate_.resize(ranks_);
  for (const Rank rank : late) isLate_[rank] = 1;
}

// Where the late ranks' extra work comes in single passes, as with a checkpoint, those are no noise.
void Balance::findNoise(const Common& common) {
  if (lateChanges || common.cellsPerPass < 1 || common.firstCell >= recordedCells_) return;
  const std::span all = std::span(noise_).subspan(common.firstCell * ranks_, common.cells * ranks_);
  std::vector<double> excesses(common.cells);
  for (std::size_t rank = 0; rank < ranks_; ++rank) {
    for (std::size_t pass = 0; pass < common.cells; ++pass)
      excesses[pass] = workIn(common.firstCell + pass)[rank] - cells_[common.firstCell + pass].mean;
    const std::vector<double> lasting = lastingPartOf(excesses);
    for (std::size_t pass = 0; pass < common.cells; ++pass)
      all[pass * ranks_ + rank] = static_cast<float>(excesses[pass] - lasting[pass]);
  }
  std::vector<double> ofLate;
  double work = 0;
  for (std::size_t pass = 0; pass < common.cells; ++pass) {
    const std::span noise = all.subspan(pass * ranks_, ranks_);
    const double mean = std::accumulate(noise.begin(), noise.end(), 0.0) / static_cast<double>(ranks_);
    double ofPass = 0;
    for (float& own : noise) own -= static_cast<float>(mean);
    for (const Rank rank : late) ofPass += share(noise[rank], late.size());
    ofLate.push_back(ofPass);
    work += cells_[common.firstCell + pass].mean;
  }
  if (std::accumulate(ofLate.begin(), ofLate.end(), 0.0) > std::max(kLeastUneven * work, sumByChance(ofLate)))
    std::ranges::fill(all, 0);
}

bool Balance::isLateIn(std::size_t cell, Rank rank) const {
  return isLate_[rank] != 0 && (!lateChanges || workIn(cell)[rank] > cells_[cell].mean);
}

// Takes the cells of one region, or the windows, into the comparison if they are uneven. Returns their
// excess.
double Balance::compareCells(std::size_t first, std::size_t count) {
  std::vector<std::pair<double, double>> means;  // of the late ranks and the others
  double ofLate = 0;
  double ofOthers = 0;
  for (std::size_t cell = first; cell < first + count; ++cell) {
    double sum = 0;
    std::uint32_t& ranks = cells_[cell].lateRanks;
    for (const Rank rank : late) {
      if (!isLateIn(cell, rank)) continue;
      sum += workIn(cell)[rank];
      ++ranks;
    }
    const double others = share(cells_[cell].mean * ranks_ - sum, static_cast<double>(ranks_ - ranks));
    ofLate += means.emplace_back(ranks > 0 ? sum / ranks : others, others).first;
    ofOthers += others;
  }
  const bool uneven = ofLate - ofOthers > kLeastUneven * ofLate;
  for (std::size_t cell = first; cell < first + count; ++cell) {
    const Span span = cells_[cell].span;
    if (!uneven) cells_[cell].lateRanks = 0;
    if (uneven && span.length() > 0)
      excess.add(run_, {run_.begin + span.begin, run_.begin + span.end},
                 means[cell - first].first - means[cell - first].second);
  }
  if (!uneven) return 0;
  lateWork += ofLate;
  othersWork += ofOthers;
  return ofLate - ofOthers;
}

void Balance::compareRegions() {
  std::vector<double>& byRegion = excessByRegion_;
  byRegion.resize(workload_.regions.size());
  for (const Common& common : common_) byRegion[common.region] = compareCells(common.firstCell, common.cells);
  // The excess in the windows is taken to lie where the late ranks work.
  const double inWindows = compareCells(0, windows_);
  std::vector<double> others(workload_.regions.size() + 1);
  for (const Workload::Class& passes : std::span(workload_.classes).subspan(1)) {
    if (isLate_[passes.rank] != 0 && commonOf(passes.region) == kNotCommon)
      others[std::min<std::size_t>(passes.region, byRegion.size())] += passes.work * passes.spent.all;
  }
  const double allOthers = std::accumulate(others.begin(), others.end(), 0.0);
  for (std::size_t region = 0; region < byRegion.size(); ++region)
    byRegion[region] += inWindows * share(others[region], allOthers);
  const auto worst = std::ranges::max_element(byRegion);
  if (worst == byRegion.end()) return;
  worstRegion = workload_.regions[worst - byRegion.begin()];
  if (worstRegion == kRegionOfGaps) worstRegion = {kNoSite, kNoSite};
  worstIsCommon = commonOfRegion_[worst - byRegion.begin()] != kNotCommon;
  shareOfWorst = share(*worst, lateWork - othersWork);
}

bool Balance::isNoise() const {
  double noCore = 0;
  for (const Rank rank : late) noCore = std::max(noCore, workload_.ranks[rank].noCore.all);
  return lateChanges && lateWork - othersWork <= (latenessLasts_ ? 0 : kMostNoise * othersWork) + noCore;
}

double Balance::excessInRegionsPassed(double times) const {
  double sum = 0;
  for (std::size_t region = 0; region < excessByRegion_.size(); ++region)
    sum += static_cast<double>(passesByRegion_[region]) >= times ? excessByRegion_[region] : 0;
  return sum;
}

void Balance::findTransfers() {
  transfers_.resize(waited_.size());
  for (std::size_t index = 0; index < transfers_.size(); ++index) {
    const Cell& window = cells_[index / ranks_];
    const double own = work_[index];
    const double added = window.mean - own;
    const double inWaits =
        std::clamp(added * share(added, window.mean), 0.0, added > 0 ? waited_[index] : 0.0);
    const double removed = isLate_[index % ranks_] != 0 ? std::min(window.lowPass - own, 0.0) : 0;
    transfers_[index] = {static_cast<float>(share(added - inWaits, own)),
                         static_cast<float>(share(inWaits, waited_[index])),
                         static_cast<float>(share(removed, own))};
  }
}

std::pair<double, double> Balance::weightsOf(const JoinedSample& sample) const {
  const Workload::Class& passes = workload_.classes[sample.passClass];
  const std::uint32_t common = commonOf(passes.region);
  const std::size_t cell =
      common != kNotCommon ? common_[common].cellOf(sample.pass)
                           : std::min<std::size_t>((sample.time - run_.begin) / windowLength_, windows_ - 1);
  const std::uint32_t ranks = cells_[cell].lateRanks;
  if (ranks == 0) return {0, 0};
  return isLateIn(cell, passes.rank) ? std::pair(1.0 / ranks, 0.0) : std::pair(0.0, 1.0 / (ranks_ - ranks));
}

}  // namespace mpitap::analysis
