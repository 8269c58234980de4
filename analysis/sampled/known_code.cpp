#include "analysis/sampled/known_code.h"

#include <absl/strings/str_split.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "analysis/frame_filter.h"

namespace mpitap::analysis {
namespace {

constexpr const char* kCLibrary =
    "*/libc.so* */libc-2.* */libpthread.so* */libpthread-2.* */ld-linux* */ld-2.*";
constexpr const char* kCppLibrary = "*/libstdc++* */libc++*";
constexpr const char* kFortranLibrary = "*/libgfortran* */libifcore*";
constexpr const char* kOpenMp =
    "*/libgomp.* */libgomp-* */libomp.* */libomp-* */libomp5* */libiomp5* */libnvomp* */libcraymp*";
constexpr const char* kOpenBlas = "*/libopenblas* */libscipy_openblas*";

// The first row that fits counts, so a library's single functions stand before the whole of it.
constexpr std::array kKnownCode{
    KnownCode{
        Meaning::Device,
        "*/libcuda.so* */libcudart* */libamdhip64* */libhsa-runtime* */libze_loader* */libze_intel_gpu* "
        "*/libOpenCL* */libpocl* */libnvidia-opencl* */libigdrcl*"},
    KnownCode{Meaning::Device, "*", "_pocl_kernel_*"},                // PoCL's device is the host's threads
    KnownCode{Meaning::Device, "*", "cuda*Synchronize cudaMemcpy*"},  // CUDA's runtime is often linked in

    KnownCode{Meaning::Packing, kCLibrary, "*sprintf* *snprintf* *sscanf"},
    KnownCode{Meaning::Output, kCLibrary,
              "*printf* *scanf* puts fputs* fputc* putc* fwrite* fread* fgets* fflush*"},
    KnownCode{Meaning::Packing, kCppLibrary,
              "std::ostream::* std::basic_ostream::* std::__ostream_insert std::num_put::* std::istream::*"},
    KnownCode{Meaning::Output, kCppLibrary, "std::basic_filebuf::* std::__basic_file::*"},
    KnownCode{Meaning::Packing, kFortranLibrary, "_gfortran_st_* _gfortran_transfer_* for_write* for_read*"},
    KnownCode{
        Meaning::Packing,
        "*/libz.so* */libz-ng* */libzstd* */liblz4* */libbz2* */liblzma* */libsz.* */libaec* */libblosc* "
        "*/libzfp*"},
    KnownCode{Meaning::Output, "*/libhdf5* */libnetcdf* */libpnetcdf* */libadios* */libcgns* */libvtkIO*"},
    KnownCode{Meaning::Pickling, "*/mpi4py/MPI.*"},
    KnownCode{Meaning::PicklingHook, "*.py",
              "__reduce__ __reduce_ex__ __getstate__ __setstate__ _frombuffer"},

    KnownCode{Meaning::Lock, kCLibrary,
              "__lll_lock_wait* __lll_lock_wake* __lll_unlock_wake* pthread_spin_lock"},
    KnownCode{Meaning::Lock, kOpenMp, "GOMP_critical* GOMP_atomic* omp_set_*lock* __kmpc_critical*"},
    KnownCode{Meaning::ScriptLock, kCLibrary, "pthread_cond_timedwait"},
    KnownCode{Meaning::Children, kCLibrary, "wait waitpid wait3 wait4 waitid system pclose"},
    KnownCode{
        Meaning::Children,
        "*/lib*/python3*/multiprocessing/* */concurrent/futures/process.py */lib*/python3*/subprocess.py"},

    KnownCode{Meaning::Pool, kOpenMp, "*", "OpenMP", "OMP_NUM_THREADS"},
    KnownCode{Meaning::Pool, "*/libtbb.so*", "*", "TBB"},
    KnownCode{Meaning::Pool, kOpenBlas, "exec_blas_async_wait", "OpenBLAS", "OPENBLAS_NUM_THREADS"},
    KnownCode{Meaning::ThreadedLibrary, kOpenBlas, "*", "OpenBLAS", "OPENBLAS_NUM_THREADS"},
    KnownCode{Meaning::Yield, kCLibrary, "sched_yield"},
    KnownCode{Meaning::ReferenceBlas,
              "*/blas/libblas.so* /usr/lib64/libblas.so* */netlib-lapack*/libblas.so* */librefblas* "
              "*/libflexiblas_netlib*"},

    KnownCode{Meaning::Runtime, kCLibrary},
    KnownCode{Meaning::Runtime, kCppLibrary},
    KnownCode{Meaning::Runtime, kFortranLibrary},
    KnownCode{Meaning::Runtime, "*/libgcc_s*"},
    KnownCode{Meaning::Runtime, "*", "_start"},
    KnownCode{Meaning::Helper,
              "*/libm.so* */libm-2.* */libmvec* *-packages/numpy/* *-packages/scipy/* *-packages/h5py/* "
              "*-packages/pandas/* *-packages/mpi4py/* *-packages/cffi/* "
              "*/libffi* */lib-dynload/* "
              "*/lib*/python3*/threading.py */lib*/python3*/queue.py */concurrent/futures/* "
              "<__array_function__* <frozen*"},
};

bool fitsAny(const char* patterns, const std::string& text) {
  const std::vector<std::string> each = absl::StrSplit(patterns, ' ');
  return std::ranges::any_of(
      each, [&](const std::string& one) { return fnmatch(one.c_str(), text.c_str(), 0) == 0; });
}

}  // namespace

std::span<const KnownCode> knownCode() { return kKnownCode; }

const KnownCode* KnownCodeFinder::find(const trace::Frame& frame) {
  const auto [rows, isNew] = byModule_.try_emplace(frame.module);
  for (const KnownCode& row : isNew ? knownCode() : std::span<const KnownCode>()) {
    if (fitsAny(row.paths, frame.module)) rows->second.push_back(&row);
  }
  const std::string name = bareName(frame.symbol);
  const auto found =
      std::ranges::find_if(rows->second, [&](const KnownCode* row) { return fitsAny(row->functions, name); });
  return found == rows->second.end() ? nullptr : *found;
}

}  // namespace mpitap::analysis
