#include "journal/format/format.h"

#include <xxhash.h>

namespace mpitap::journal {
namespace {

std::string threadStem(const std::string& folder, int rank, std::uint32_t thread) {
  return folder + '/' + std::to_string(rank) + '.' + std::to_string(thread);
}

}  // namespace

std::string journalFolder(const std::string& traceFolder) { return traceFolder + "/journal"; }

std::string jobKeyPath(const std::string& folder) { return folder + '/' + kJobKeyName; }

std::string finishedPath(const std::string& folder) { return folder + "/finished"; }

std::string definitionsPath(const std::string& folder, int rank) {
  return folder + '/' + std::to_string(rank) + ".defs";
}

std::string indexPath(const std::string& folder, int rank) {
  return folder + '/' + std::to_string(rank) + ".index";
}

std::string samplesPath(const std::string& folder, int rank) {
  return folder + '/' + std::to_string(rank) + ".samples";
}

std::string eventsPath(const std::string& folder, int rank, std::uint32_t thread) {
  return threadStem(folder, rank, thread) + ".events";
}

std::string segmentPath(const std::string& folder, int rank, std::uint32_t thread, std::uint64_t generation) {
  return threadStem(folder, rank, thread) + ".newest" + std::to_string(generation % kSegments);
}

std::string tailPath(const std::string& folder, int rank, std::uint32_t thread) {
  return threadStem(folder, rank, thread) + ".tail";
}

std::string tailCopyPath(const std::string& folder, int rank, std::uint32_t thread) {
  return threadStem(folder, rank, thread) + ".copy";
}

std::string unsentPath(const std::string& path) { return path + ".unsent"; }

std::uint64_t hashBytes(std::span<const std::byte> bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t ownerMark(std::uint64_t token, std::uint32_t thread) {
  return token == 0 ? 0 : hashBytes(std::as_bytes(std::span{&thread, 1}), token) | 1U;
}

std::uint32_t blockChecksum(const BlockHeader& block) {
  const std::span whole{reinterpret_cast<const std::byte*>(&block), sizeof block + block.size};
  return static_cast<std::uint32_t>(hashBytes(whole.subspan(sizeof block.checksum))) | 1U;
}

std::uint32_t segmentChecksum(std::span<const std::byte> headerAndDigest) {
  return static_cast<std::uint32_t>(hashBytes(headerAndDigest.subspan(sizeof SegmentHeader::checksum)));
}

}  // namespace mpitap::journal
