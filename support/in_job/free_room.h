#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <system_error>

namespace mpitap::support {

// The bytes that this user may still write to the file system of an open file or folder. That is the free
// room, or what is left of the user's or group's quota where the kernel tells it. Nothing if neither is
// known.
std::optional<std::uint64_t> freeRoom(int descriptor);
std::optional<std::uint64_t> freeRoom(const std::string& path);

// A full disk, or a quota that is used up.
bool isOutOfRoom(std::error_code error);

}  // namespace mpitap::support
