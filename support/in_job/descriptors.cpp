#include "support/in_job/descriptors.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <charconv>
#include <string_view>

#include "support/in_job/folder_names.h"

namespace mpitap::support {

void closeDescriptorsFrom(int first) {
#ifdef SYS_close_range
  if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
#endif
  closeListedDescriptorsFrom(first);
}

void closeListedDescriptorsFrom(int first) {
  const bool listed = forEachName("/proc/self/fd", [first](std::string_view name, int listing) {
    int descriptor = -1;
    std::from_chars(name.data(), name.data() + name.size(), descriptor);
    if (descriptor >= first && descriptor != listing) close(descriptor);
  });
  if (listed) return;
  for (long descriptor = sysconf(_SC_OPEN_MAX); descriptor-- > first;) close(static_cast<int>(descriptor));
}

std::size_t raiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return 0;
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace mpitap::support
