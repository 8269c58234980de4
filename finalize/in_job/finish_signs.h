// What `mpitap finish --watched` tells its rank, in bytes among its messages on stderr.
#pragma once

namespace mpitap::recorder {

constexpr char kProgressSign = '\0';
constexpr char kLeadingSign = '\1';  // this rank speaks for the job

}  // namespace mpitap::recorder
