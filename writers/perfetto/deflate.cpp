#include "writers/perfetto/deflate.h"

#include <isa-l/igzip_lib.h>

#include <protozero/pbf_builder.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "writers/perfetto/schema.h"

namespace mpitap::writers::perfetto {
namespace {

// Empty if it is too large for a packet. It is valid until the thread's next call.
std::string_view deflated(std::span<const std::byte> bytes) {
  constexpr std::size_t kLargestPacket = 500'000;  // Perfetto asks for less than 512 KB
  thread_local std::vector<std::uint8_t> output(kLargestPacket);
  thread_local std::vector<isal_zstream> streams(1);
  isal_zstream& stream = streams.front();
  isal_deflate_stateless_init(&stream);
  stream.gzip_flag = IGZIP_ZLIB;
  stream.end_of_stream = 1;
  // NOLINTNEXTLINE(*-const-cast): it only reads them
  stream.next_in = reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(bytes.data()));
  stream.avail_in = static_cast<std::uint32_t>(bytes.size());
  stream.next_out = output.data();
  stream.avail_out = kLargestPacket;
  if (isal_deflate_stateless(&stream) != COMP_OK) return {};
  return {reinterpret_cast<const char*>(output.data()), stream.total_out};
}

}  // namespace

void appendDeflated(std::span<const std::byte> packets, support::Parcel& file) {
  if (packets.empty()) return;
  const std::string_view compressed = deflated(packets);
  if (compressed.empty()) return file.append({reinterpret_cast<const char*>(packets.data()), packets.size()});
  std::string wrapped;
  {
    protozero::pbf_builder<Trace> trace(wrapped);
    protozero::pbf_builder<Packet> packet(trace, Trace::Packet);
    packet.add_bytes(Packet::Compressed, compressed.data(), compressed.size());
  }
  file.append(wrapped);
}

}  // namespace mpitap::writers::perfetto
