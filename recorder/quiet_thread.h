// mpitap's own threads in the job.
#pragma once

#include <functional>
#include <system_error>
#include <vector>

namespace mpitap::recorder {

// Starts a thread that takes none of the program's signals, and is never joined. Its stack is small, whatever
// 'ulimit -s' says.
std::error_code startQuietThread(const std::function<void()>& work);

// The ids of those that run.
std::vector<int> quietThreads();
// A signal handler may ask this.
bool isQuietThread(int tid);

}  // namespace mpitap::recorder
