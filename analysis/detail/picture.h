// A window of the job's time, of some of its threads, in a bounded size. Where there is too much, short
// pieces merge into blocks, and only some of the messages are kept.
#pragma once

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/detail/detail.h"

namespace mpitap::analysis {

// More threads than this are drawn as a heat map.
constexpr std::size_t kMostDrawnRows = 160;

struct PictureRequest {
  Span window;
  std::vector<LocationId> rows;
  // For all the rows together.
  std::size_t blocks = 0;  // of calls; the other layers get less
  std::size_t arrows = 0;
  std::size_t heatCells = 0;  // if not 0, the rows get these and their samples, and nothing else

  static auto fields(auto& r) { return std::tie(r.window, r.rows, r.blocks, r.arrows, r.heatCells); }
};

struct PictureRow {
  LocationId location = 0;
  std::array<std::vector<Block>, kLayers> layers;
  std::array<Time, kLayers> resolutions{};  // no merged block is longer
  // For each of some equal parts of the window, its share in MPI, from 'A' to 'Z'; or '-' if it was paused.
  std::string heat;
  std::vector<MessageRecord> arrows;  // that its rank received, if it is the rank's first thread
  std::uint64_t messages = 0;         // an estimate of how many those stand for
  Span betweenCalls;  // where the window begins or ends between two calls, how far that gap reaches
  Time knownUntil = 0;

  static auto fields(auto& r) {
    return std::tie(r.location, r.layers, r.resolutions, r.heat, r.arrows, r.messages, r.betweenCalls,
                    r.knownUntil);
  }
};

// Those of the rows that this process has, in their order.
std::vector<PictureRow> takePicture(const trace::Job& job, const Detail& detail,
                                    const PictureRequest& request);

}  // namespace mpitap::analysis
