// The sampled time from the program's start downwards, cut to what fits on a screen.
#pragma once

#include "analysis/sampled/call_tree.h"
#include "analysis/sampled/sampled_profile.h"

namespace mpitap::analysis {

class TopDown {
 public:
  explicit TopDown(const Routines& routines) : routines_(routines), tree_(routines) {}

  void add(StackId stack, Time time);
  // Those with at least `least`. A routine that only passes its time on to one other is left out.
  std::vector<Branch> branches(Time least) const;

 private:
  const Routines& routines_;
  CallTree tree_;
  std::vector<Time> times_;  // by node, with all that it calls
};

}  // namespace mpitap::analysis
