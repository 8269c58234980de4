"""The library exports every MPI's names, but a program must find only those of its own MPI."""

import pytest

from support import LIBMPITAP, run


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_a_weak_reference_gives_the_same_answer_as_without_mpitap(mpi, binding):
    program = mpi.compile("newer_functions.c", flags=[f"-Wl,-z,{binding}"])
    bare = mpi.run(program, ranks=1).stdout
    assert "0" in bare
    trace = mpi.trace(program, ranks=1)
    assert trace.job.stdout == bare
    assert len(trace.calls("MPI_Barrier")) == 1


PROBE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
extern void MPI_Send_c(void) __attribute__((weak)), MPIX_Barrier_init(void) __attribute__((weak));
__attribute__((constructor)) static void early(void) { printf("%d %d\n", !!MPI_Send_c, !!MPIX_Barrier_init); }
void probe(void) {
  const char* names[] = {"MPI_Init", "MPI_Send_c", "PMPI_Send_c", "MPIX_Barrier_init", "mpi_comm_get_attr_"};
  for (int i = 0; i < 5; i++) {
    const int found = !!dlsym(RTLD_DEFAULT, names[i]);
    printf("%d %d %d\n", found, !!dlerror(), !!dlsym(dlopen(NULL, RTLD_NOW), names[i]));
    dlerror();
  }
}
"""


@pytest.mark.parametrize("compiler", ["cc", "mpicc"])
def test_a_library_that_looks_for_mpis_functions_finds_what_it_would_without_mpitap(mpi, tmp_path, compiler):
    (tmp_path / "probe.c").write_text(PROBE)
    (tmp_path / "main.c").write_text("void probe(void);\nint main(void) { probe(); }\n")
    compiler = mpi.tool(compiler) if compiler == "mpicc" else compiler
    run([compiler, "-shared", "-fPIC", "probe.c", "-o", "libprobe.so"], cwd=tmp_path)
    run([compiler, "-Wl,--no-as-needed", "main.c", tmp_path / "libprobe.so", "-o", "main"], cwd=tmp_path)
    assert run([tmp_path / "main"], env={"LD_PRELOAD": LIBMPITAP}).stdout == run([tmp_path / "main"]).stdout
