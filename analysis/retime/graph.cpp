#include "analysis/retime/graph.h"

#include "support/outside_job/mail.h"

namespace mpitap::analysis {

bool Graph::Reader::next() {
  if (slice_ == graph_.slices_.size()) return false;
  std::size_t size = 0;
  weight = graph_.slices_[slice_].weight;
  for (const Part& part : graph_.slices_[slice_++].parts) {
    if (bytes_.size() < size + part.size + kLongestRecord) bytes_.resize(size + part.size + kLongestRecord);
    graph_.file_.read(part.offset, {reinterpret_cast<std::uint8_t*>(&bytes_[size]), part.size});
    size += part.size;
  }
  runs.clear();
  kept.clear();
  for (std::size_t at = 0; at < size;) {
    RunHeader header{};
    std::memcpy(&header, &bytes_[at], sizeof header);
    const std::byte* const records = &bytes_[at + sizeof header];
    at += sizeof header + header.bytes;
    if (header.lane != RunHeader::kKept) {
      runs.push_back({header, records});
    } else {
      kept.resize(kept.size() + header.points);
      std::memcpy(&kept[kept.size() - header.points], records, header.bytes);
    }
  }
  return true;
}

// Each window is weighted by the calls that were left out after it. All weights are then scaled, so that the
// windows add up to the time that they and those calls really took.
void Graph::weighWindows() {
  double length = 0;
  double weightedLength = 0;
  std::uint64_t calls = 0;
  std::vector<Slice*> window;
  const auto endWindow = [&] {
    std::uint64_t own = 0;
    for (const Slice* const slice : window) own += slice->role.calls;
    for (Slice* const slice : window)
      weightedLength += (slice->weight = share(calls, own)) * slice->role.length;
    window.clear();
    calls = 0;
  };
  for (Slice& slice : slices_) {
    if (slice.role.kind == SliceRole::BeginsWindow) endWindow();
    if (slice.role.kind == SliceRole::BeginsWindow || slice.role.kind == SliceRole::InWindow)
      window.push_back(&slice);
    sampled_ |= slice.role.kind == SliceRole::LeftOut;
    calls += slice.role.calls;
    length += static_cast<double>(slice.role.length);
  }
  endWindow();
  for (Slice& slice : slices_) {
    if (sampled_ && slice.role.kind != SliceRole::Whole) slice.weight *= share(length, weightedLength);
  }
}

void GraphWriter::beginRun(Point next) {
  headerAt_ = bytes_.bytes().size();
  bytes_.extend(sizeof(RunHeader));
  firstPoint_ = next.index;
  next_ = next;
}

void GraphWriter::endRun() {
  const std::span<std::byte> run = bytes_.bytes().subspan(headerAt_);
  const RunHeader header{next_.lane, firstPoint_, next_.index - firstPoint_,
                         static_cast<std::uint32_t>(run.size() - sizeof header)};
  std::memcpy(run.data(), &header, sizeof header);
  if (header.bytes == 0) bytes_.endAt(run.data());
}

void GraphWriter::endSlice() {
  if (!kept_.empty()) {
    beginRun({RunHeader::kKept, 0});
    std::memcpy(bytes_.extend(kept_.size() * sizeof(Point)), kept_.data(), kept_.size() * sizeof(Point));
    next_.index = static_cast<std::uint32_t>(kept_.size());
    endRun();
    kept_.clear();
  }
  lanesMade_ = 0;
  if (graph_ == nullptr) return bytes_.clear();
  std::swap(parcels_[0], bytes_);
  workers_.exchange(parcels_);
  if (workers_.leads()) graph_->slices_.push_back({{}, role_});
  for (support::Parcel& parcel : parcels_) {
    if (const std::span<std::byte> bytes = parcel.bytes(); !bytes.empty())
      graph_->slices_.back().parts.push_back(
          {graph_->file_.add({reinterpret_cast<std::uint8_t*>(bytes.data()), bytes.size()}), bytes.size()});
    parcel.clear();
  }
  std::swap(parcels_[0], bytes_);
}

void GraphWriter::finish(const RegionIndex& regions, std::vector<std::uint32_t> workerOfLocation) {
  if (graph_ == nullptr) return;
  auto all = support::gather(workers_, regions.keys());
  if (!workers_.leads()) return;
  graph_->weighWindows();
  graph_->regions_ = std::move(all);
  graph_->workers_ = std::move(workerOfLocation);
}

}  // namespace mpitap::analysis
