#include "model/link_fit.h"

namespace mpitap::model {

// By least squares. Errors are relative, and a size weighs as much as the time that it took in all.
NetworkLink fitLink(std::span<const TypicalTransfer> transfers) {
  NetworkLink link;
  double weights = 0, sizes = 0, times = 0, squares = 0, products = 0;
  for (const auto& [bytes, time, count] : transfers) {
    const double weight = static_cast<double>(count) / time;
    link.timed += count;
    weights += weight;
    sizes += weight * bytes;
    times += weight * time;
    squares += weight * bytes * bytes;
    products += weight * bytes * time;
  }
  if (link.timed == 0) return link;
  const double bytes = sizes / weights, time = times / weights;
  const double variance = squares / weights - bytes * bytes;
  const double slope = variance > 0.25 * bytes * bytes ? (products / weights - bytes * time) / variance : 0;
  link.separated = slope > 0 && slope * bytes < time;
  // Otherwise the guesses share the typical transfer's time between them.
  const double perByte =
      link.separated ? slope : time / (link.latency + bytes / link.bandwidth) / link.bandwidth;
  link.latency = time - perByte * bytes;
  link.bandwidth = 1 / perByte;
  return link;
}

}  // namespace mpitap::model
