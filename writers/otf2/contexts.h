// Regions and samples as OTF2's calling contexts.
//
// OTF2 forbids samples in an archive that has Enter and Leave records. So in one with samples, regions are
// entered as calling contexts too, and all lie in one tree: the program, its phases, and in those either a
// call or a sampled stack.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "writers/otf2/archive.h"
#include "writers/otf2/refs.h"

namespace mpitap::writers {

// The contexts that a rank's events use. The archive has numbered those right below the program. Those in
// phases and callbacks show only in the events, so the rank numbers them itself, from SampleRefs::firstOwn,
// and a table in its local definitions maps them to the archive's.
class RankContexts {
 public:
  explicit RankContexts(const SampleRefs& refs)
      : refs_(refs), stackNodes_(refs.nodes.begin(), refs.nodes.end()) {}

  OTF2_CallingContextRef program() const { return refs_.program; }
  OTF2_CallingContextRef ofRegion(OTF2_CallingContextRef parent, OTF2_RegionRef region) {
    return parent == refs_.program ? refs_.program + region
                                   : ownContext({.region = region, .parent = parent});
  }
  // `stack` is a context of SampleRefs::stacks, which this moves from the program to `parent`.
  OTF2_CallingContextRef ofStack(OTF2_CallingContextRef parent, OTF2_CallingContextRef stack);

  // OTF2's unwind distance, between two contexts in or at `parent`.
  std::uint32_t distance(OTF2_CallingContextRef parent, OTF2_CallingContextRef from,
                         OTF2_CallingContextRef to);

  std::vector<ContextNode> takeOwn() { return std::move(own_); }

 private:
  OTF2_CallingContextRef ownContext(const ContextNode& node);
  const ContextNode& nodeOf(OTF2_CallingContextRef context) const;
  void listPath(OTF2_CallingContextRef parent, OTF2_CallingContextRef context,
                std::vector<OTF2_CallingContextRef>& path) const;

  const SampleRefs& refs_;
  absl::flat_hash_map<OTF2_CallingContextRef, ContextNode> stackNodes_;
  std::vector<ContextNode> own_;
  absl::flat_hash_map<ContextNode, OTF2_CallingContextRef> knownOwn_;
  std::vector<OTF2_CallingContextRef> fromPath_, toPath_;
};

// Writes one location's enters, leaves and samples, with the attributes that were added to `out`.
class RegionWriter {
 public:
  // Without `contexts` it writes plain Enter and Leave records.
  explicit RegionWriter(RankContexts* contexts) : contexts_(contexts) {}

  [[gnu::always_inline]] void enter(const EventRecordWriter& out, OTF2_RegionRef region) {
    if (contexts_ == nullptr) return out.putWithAttributes<OTF2_EvtWriter_Enter>(region);
    constexpr std::uint32_t kOneNewRegion = 2;
    entered_.push_back(previous_ = entered_.empty() ? contexts_->program()
                                                    : contexts_->ofRegion(entered_.back(), region));
    out.putWithAttributes<OTF2_EvtWriter_CallingContextEnter>(previous_, kOneNewRegion);
  }

  [[gnu::always_inline]] void leave(const EventRecordWriter& out, OTF2_RegionRef region) {
    if (contexts_ == nullptr) return out.putWithAttributes<OTF2_EvtWriter_Leave>(region);
    out.putWithAttributes<OTF2_EvtWriter_CallingContextLeave>(entered_.back());
    entered_.pop_back();
    if (!entered_.empty()) previous_ = entered_.back();
  }

  // `stack` is a context of SampleRefs::stacks. A thread that stays off its core in one place gets only
  // its first sample there.
  void sample(const EventRecordWriter& out, OTF2_CallingContextRef stack, OTF2_StringRef state, bool onCore,
              OTF2_InterruptGeneratorRef generator);

 private:
  RankContexts* contexts_;
  std::vector<OTF2_CallingContextRef> entered_;
  OTF2_CallingContextRef previous_ = OTF2_UNDEFINED_CALLING_CONTEXT;
  OTF2_StringRef previousState_ = OTF2_UNDEFINED_STRING;
};

}  // namespace mpitap::writers
