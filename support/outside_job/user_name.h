#pragma once

#include <pwd.h>

#include <array>
#include <string>

namespace mpitap::support {

// Or the number, if it has no name.
inline std::string userName(uid_t user) {
  std::array<char, 4096> room{};
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(user, &entry, room.data(), room.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(user);
}

}  // namespace mpitap::support
