#include "analysis/gaps/gaps.h"

#include <algorithm>

namespace mpitap::analysis {

Gaps::Gaps(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::begin);
  for (const Span span : spans) {
    if (span.length() <= 0) continue;
    if (!empty() && span.begin <= spans_.back().end) {
      spans_.back().end = std::max(spans_.back().end, span.end);
    } else {
      before_.push_back(empty() ? 0 : before_.back() + spans_.back().length());
      spans_.push_back(span);
    }
  }
}

Time Gaps::before(Time time) const {
  const std::size_t begun = std::ranges::upper_bound(spans_, time, {}, &Span::begin) - spans_.begin();
  return begun == 0 ? 0 : before_[begun - 1] + spans_[begun - 1].overlap({0, time});
}

Time Gaps::after(Time begin, Time length) const {
  const Time passed = before(begin) + length;
  const std::size_t index =
      std::ranges::lower_bound(before_.begin() + 1, before_.end(), passed) - before_.begin() - 1;
  return spans_[index].begin + passed - before_[index];
}

std::vector<Span> Gaps::outside(Span span) const {
  std::vector<Span> parts;
  for (auto gap = std::ranges::upper_bound(spans_, span.begin, {}, &Span::end);
       gap != spans_.end() && gap->begin < span.end; span.begin = gap++->end) {
    if (gap->begin > span.begin) parts.push_back({span.begin, gap->begin});
  }
  if (span.length() > 0) parts.push_back(span);
  return parts;
}

Pass Gaps::outside(Pass pass, Span counted) const {
  const Span span = counted.clip(pass.span);
  const Time inside = overlap(span);
  pass.computing -= std::min(inside, pass.computing);
  if (inside == span.length() && holds(span.begin)) pass.counts = false;
  return pass;
}

Stretches::Stretches(const Gaps& gaps, Span run) : total_(gaps.overlap(run)) {
  if (total_ == 0) return;
  edges_[0] = gaps.after(run.begin, 1) - 1;
  for (std::size_t edge = 1; edge <= kCount; ++edge)
    edges_[edge] = gaps.after(run.begin, total_ - total_ / Time{kCount} * static_cast<Time>(kCount - edge));
}

std::size_t Stretches::at(Time time) const {
  return std::ranges::upper_bound(edges_.begin() + 1, edges_.end() - 1, time) - edges_.begin() - 1;
}

}  // namespace mpitap::analysis
