#include "support/outside_job/process_name.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>

namespace mpitap::support {

ProcessName ProcessName::self() {
  utsname system{};
  uname(&system);
  return {system.nodename, getpid()};
}

ProcessName ProcessName::parse(std::string_view text) {
  ProcessName name;
  const std::size_t at = text.find('@');
  if (at == std::string_view::npos) return name;
  std::from_chars(text.data(), text.data() + at, name.pid);
  name.host = text.substr(at + 1);
  return name;
}

std::string ProcessName::text() const { return fmt::format("{}@{}", pid, host); }

bool ProcessName::evidentlyDead() const {
  return pid > 0 && host == self().host && kill(pid, 0) != 0 && errno == ESRCH;
}

}  // namespace mpitap::support
