#include "journal/clock_sample.h"

#include <span>

#include "journal/append_file.h"
#include "journal/format.h"
#include "journal/read_file.h"

namespace mpitap::journal {
namespace {

constexpr std::uint64_t kLargestSample = 1 << 20;

std::string samplePath(const std::string& folder, int rank) {
  return folder + '/' + std::to_string(rank) + ".sample";
}

}  // namespace

void writeClockSample(const std::string& folder, int rank, const std::vector<SampledEnd>& ends) {
  const auto bytes = std::as_bytes(std::span{ends});
  const std::uint64_t hash = hashBytes(bytes);
  AppendFile file;
  if (!file.create(samplePath(folder, rank)) && !file.append(bytes))
    file.append(std::as_bytes(std::span{&hash, 1}));
}

std::optional<std::vector<SampledEnd>> readClockSample(const std::string& folder, int rank) {
  const std::string path = samplePath(folder, rank);
  const std::uint64_t size = fileSize(path).value_or(0);
  std::uint64_t hash = 0;
  if (size % sizeof(SampledEnd) != sizeof hash || size > kLargestSample) return std::nullopt;
  std::vector<SampledEnd> ends(size / sizeof(SampledEnd));
  readAt(path, 0, {reinterpret_cast<std::uint8_t*>(ends.data()), size - sizeof hash});
  readAt(path, size - sizeof hash, {reinterpret_cast<std::uint8_t*>(&hash), sizeof hash});
  if (hash != hashBytes(std::as_bytes(std::span{ends}))) return std::nullopt;
  return ends;
}

}  // namespace mpitap::journal
