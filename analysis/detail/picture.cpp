#include "analysis/detail/picture.h"

#include <cmath>

#include "support/in_job/hashing.h"

namespace mpitap::analysis {
namespace {

// By layer, its blocks for each hundred of the calls'.
constexpr std::array<std::size_t, kLayers> kLayerShares{100, 40, 25, 15, 5, 40, 20};

void drawLayer(const Detail& detail, const PictureRequest& request, Layer layer, PictureRow& row) {
  const auto index = static_cast<std::size_t>(layer);
  const std::size_t most =
      std::max<std::size_t>(request.blocks * kLayerShares[index] / 100 / request.rows.size(), 2);
  const Time found = detail.threads[row.location][layer].find(
      detail.store, request.window, request.window.length() / static_cast<Time>(most), row.layers[index]);
  row.resolutions[index] = coarsen(row.layers[index], most, mergingOf(layer), found);
  row.layers[index].shrink_to_fit();
}

std::vector<double> sharesOf(const Detail& detail, const BlockLane& lane, Span window, std::size_t cells) {
  std::vector<Block> blocks;
  lane.find(detail.store, window, window.length() / static_cast<Time>(cells), blocks);
  std::vector<double> shares(cells);
  const double cellsPerTime = share(static_cast<double>(cells), window.length());
  for (const Block& block : blocks) {
    const Span span = window.clip(block.span());
    const double left = cellsPerTime * (span.begin - window.begin);
    const double right = cellsPerTime * (span.end - window.begin);
    const double density = share(block.filled(), block.span().length());
    for (auto cell = static_cast<std::size_t>(left); cell < right && cell < cells; ++cell)
      shares[cell] += density * (std::min(right, cell + 1.0) - std::max<double>(left, cell));
  }
  return shares;
}

void drawHeat(const Detail& detail, const PictureRequest& request, PictureRow& row) {
  constexpr std::size_t kMostCells = 1024;
  const std::size_t cells = std::clamp<std::size_t>(request.heatCells / request.rows.size(), 1, kMostCells);
  const ThreadLanes& lanes = detail.threads[row.location];
  const std::vector<double> inMpi = sharesOf(detail, lanes[Layer::Calls], request.window, cells);
  const std::vector<double> paused = sharesOf(detail, lanes[Layer::Pauses], request.window, cells);
  for (std::size_t cell = 0; cell < cells; ++cell)
    row.heat += paused[cell] > 0.5 ? '-' : char('A' + std::lround(('Z' - 'A') * std::min(inMpi[cell], 1.0)));
}

// A few from each of some chunks. By a hash, since every n-th message of a regular program can be the same
// one of its loop.
void drawArrows(const Detail& detail, const Lane<MessageRecord>& lane, const PictureRequest& request,
                PictureRow& row) {
  constexpr std::size_t kArrowsPerChunk = 8;
  const std::size_t most = request.arrows / request.rows.size();
  std::vector<const Chunk*> chunks;
  for (const Chunk& chunk : lane.chunks()) {
    if (touch(chunk.span, request.window)) chunks.push_back(&chunk);
  }
  const std::size_t taken = std::min(chunks.size(), most / kArrowsPerChunk + 2);
  const auto lotOf = [](const MessageRecord& message) { return support::mixed(0, message.operation); };
  std::uint64_t firstLoser = UINT64_MAX;
  const auto thin = [&] {
    if (row.arrows.size() <= most) return;
    std::ranges::nth_element(row.arrows, row.arrows.begin() + std::ptrdiff_t(most), {}, lotOf);
    firstLoser = lotOf(row.arrows[most]);
    row.arrows.resize(most);
  };
  for (std::size_t index = 0; index < taken; ++index) {
    const Chunk& chunk = *chunks[(2 * index + 1) * chunks.size() / (2 * taken)];
    Lane<MessageRecord>::forEachIn(detail.store, chunk, [&](const MessageRecord& message) {
      if (!touch(message.flight(), request.window)) return;
      if (lotOf(message) < firstLoser) row.arrows.push_back(message);
      ++row.messages;
    });
    if (row.arrows.size() > 2 * most) thin();
  }
  thin();
  std::ranges::sort(row.arrows, {}, &MessageRecord::operation);
  if (taken > 0) row.messages = row.messages * chunks.size() / taken;
}

}  // namespace

std::vector<PictureRow> takePicture(const trace::Job& job, const Detail& detail,
                                    const PictureRequest& request) {
  std::vector<PictureRow> rows;
  for (const LocationId location : request.rows) {
    if (job.isLocal(job.locations[location].rank)) rows.push_back({location});
  }
  support::onAllCores(rows.size(), [&](std::size_t index) {
    PictureRow& row = rows[index];
    const bool asHeat = request.heatCells != 0;
    for (auto layer = static_cast<std::size_t>(asHeat ? Layer::Samples : Layer::Calls); layer < kLayers;
         ++layer)
      drawLayer(detail, request, static_cast<Layer>(layer), row);
    const Rank rank = job.locations[row.location].rank;
    row.knownUntil = detail.threads[row.location].knownUntil;
    if (asHeat) return drawHeat(detail, request, row);
    row.betweenCalls = detail.threads[row.location][Layer::Calls].nearestEdges(detail.store, request.window);
    if (row.location == job.processes[rank].locations.front())
      drawArrows(detail, detail.ranks[rank].received, request, row);
  });
  return rows;
}

}  // namespace mpitap::analysis
