// Numbers and users' text as mpitap says them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mpitap::support {

std::string timeWords(std::int64_t time);                            // of nanoseconds: "4.12 s", "310 ms"
std::string percentWords(double fraction);                           // "31%", "0.4%"
std::string bytesWords(double bytes);                                // "512 B", "1.50 MiB"
std::string countWords(std::uint64_t count);                         // "12,000"
std::string countWords(std::uint64_t count, std::string_view noun);  // "1 call", "12,000 calls"
std::string counted(std::uint64_t count, std::string_view noun);  // "12000 calls", in lines that scripts read

// The text on one line, with control characters and invalid UTF-8 as escapes, and cut to a length.
std::string printable(std::string_view text, std::size_t longest = std::string::npos);

}  // namespace mpitap::support
