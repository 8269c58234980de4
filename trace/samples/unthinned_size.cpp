#include "trace/samples/unthinned_size.h"

#include "journal/read/definitions_reader.h"

namespace mpitap::trace {

std::uint64_t unthinnedSize(const std::string& path) {
  constexpr std::uint64_t kBytesPerSample = 7;
  journal::SamplesReader reader(path);
  reader.next();
  const auto second = reader.next();
  const auto* const note = second ? std::get_if<journal::Note>(&*second) : nullptr;
  if (note == nullptr || note->kind != journal::NoteKind::Full) return reader.size();
  std::uint64_t periods = 0;
  while (const auto record = reader.next()) {
    const auto* const batch = std::get_if<journal::SampleBatch>(&*record);
    if (batch == nullptr) continue;
    for (const journal::Sample& sample : batch->samples) periods += sample.count;
  }
  return reader.size() + periods * kBytesPerSample;
}

}  // namespace mpitap::trace
