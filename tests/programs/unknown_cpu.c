// PAPI turns its whole perf_event component off on a CPU that libpfm does not know, although the
// kernel's software events need no such knowledge. Preloaded, this makes PAPI take the kernel's
// generic "perf" unit for the CPU's own. The events and their counts remain the kernel's.
#include <dlfcn.h>
#include <perfmon/pfmlib.h>

pfm_err_t pfm_get_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t* info) {
  void* const libpfm = dlopen("libpfm.so.4", RTLD_LAZY);
  pfm_err_t (*const real)(pfm_pmu_t, pfm_pmu_info_t*) = dlsym(libpfm, "pfm_get_pmu_info");
  const pfm_err_t result = real(pmu, info);
  if (result == PFM_SUCCESS && pmu == PFM_PMU_PERF_EVENT) {
    info->type = PFM_PMU_TYPE_CORE;
    info->num_cntrs = 8;
  }
  return result;
}
