// Tells which of many players has the earliest time.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "trace/events.h"

namespace mpitap::trace {

class Tournament {
 public:
  static constexpr Time kNever = std::numeric_limits<Time>::max();

  explicit Tournament(std::size_t players) : leaves_(std::bit_ceil(players)), nodes_(2 * leaves_) {}

  std::size_t winner() const { return nodes_[1].player; }
  Time earliest() const { return nodes_[1].time; }

  // Some who will win soon: the winners of the quarter-finals. Only for eight players or more.
  std::array<std::size_t, 4> favourites() const {
    return {nodes_[4].player, nodes_[5].player, nodes_[6].player, nodes_[7].player};
  }

  // The player wins its ties.
  void set(std::size_t player, Time time) {
    std::size_t at = leaves_ + player;
    nodes_[at] = {time, player};
    for (; at > 1; at /= 2) {
      const Node& rival = nodes_[at ^ 1];
      // Who wins is hard to predict, so no branch depends on it.
      const std::size_t loses = rival.time < time ? ~std::size_t{0} : 0;
      player ^= (player ^ rival.player) & loses;
      time = std::min(time, rival.time);
      nodes_[at / 2] = {time, player};
    }
  }

 private:
  struct Node {
    Time time = kNever;
    std::size_t player = 0;
  };

  std::size_t leaves_;
  std::vector<Node> nodes_;
};

}  // namespace mpitap::trace
