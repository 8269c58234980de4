// Names a process in a folder that several hosts share.
#pragma once

#include <string>
#include <string_view>

namespace mpitap::support {

struct ProcessName {
  std::string host;
  int pid = 0;

  static ProcessName self();
  static ProcessName parse(std::string_view text);  // of no process, if it is not what text() gives
  std::string text() const;

  // False for a process on another host: only its own host can tell.
  bool evidentlyDead() const;
};

}  // namespace mpitap::support
