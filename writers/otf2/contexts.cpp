#include "writers/otf2/contexts.h"

#include <algorithm>

namespace mpitap::writers {

OTF2_CallingContextRef RankContexts::ownContext(const ContextNode& node) {
  const auto [known, isNew] = knownOwn_.try_emplace(node, refs_.firstOwn + own_.size());
  if (isNew) own_.push_back(node);
  return known->second;
}

const ContextNode& RankContexts::nodeOf(OTF2_CallingContextRef context) const {
  return context >= refs_.firstOwn ? own_[context - refs_.firstOwn] : stackNodes_.at(context);
}

// Outermost first, without `parent`.
void RankContexts::listPath(OTF2_CallingContextRef parent, OTF2_CallingContextRef context,
                            std::vector<OTF2_CallingContextRef>& path) const {
  path.clear();
  for (; context != parent; context = nodeOf(context).parent) path.push_back(context);
  std::ranges::reverse(path);
}

OTF2_CallingContextRef RankContexts::ofStack(OTF2_CallingContextRef parent, OTF2_CallingContextRef stack) {
  constexpr std::size_t kMostOwn = 1 << 20;  // their table must fit in one of OTF2's chunks
  if (parent == refs_.program) return stack;
  if (own_.size() > kMostOwn) return parent;
  listPath(refs_.program, stack, toPath_);
  for (const OTF2_CallingContextRef frame : toPath_) {
    ContextNode node = nodeOf(frame);
    node.parent = parent;
    parent = ownContext(node);
  }
  return parent;
}

std::uint32_t RankContexts::distance(OTF2_CallingContextRef parent, OTF2_CallingContextRef from,
                                     OTF2_CallingContextRef to) {
  listPath(parent, from, fromPath_);
  listPath(parent, to, toPath_);
  auto [left, entered] = std::ranges::mismatch(fromPath_, toPath_);
  // The same routine at another line has only made progress.
  if (left != fromPath_.end() && entered != toPath_.end() && nodeOf(*left).region == nodeOf(*entered).region)
    ++entered;
  return static_cast<std::uint32_t>(toPath_.end() - entered) + 1;
}

void RegionWriter::sample(const EventRecordWriter& out, OTF2_CallingContextRef stack, OTF2_StringRef state,
                          bool onCore, OTF2_InterruptGeneratorRef generator) {
  const OTF2_CallingContextRef context = contexts_->ofStack(entered_.back(), stack);
  if (!onCore && context == previous_ && state == previousState_) return;
  if (state != OTF2_UNDEFINED_STRING) out.addAttribute<OTF2_AttributeList_AddStringRef>(kThreadState, state);
  out.putWithAttributes<OTF2_EvtWriter_CallingContextSample>(
      context, contexts_->distance(entered_.back(), previous_, context), generator);
  previous_ = context;
  previousState_ = state;
}

}  // namespace mpitap::writers
