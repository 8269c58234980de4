"""The modules with which Python and Fortran programs name their phases."""

from support import ROOT

FINDS_MODULE = {"PYTHONPATH": ROOT / "shim/api", "PYTHONDONTWRITEBYTECODE": 1}


def steps(trace):
    events = trace.events("ENTER", "LEAVE", rank=1)
    shown = [e for e in events if e["Region"] == "MPI_Barrier" or not e["Region"].startswith("MPI_")]
    return " ".join(f"{'+' if e.kind == 'ENTER' else '-'}{e['Region']}" for e in shown[1:-1])


def test_python(openmpi):
    assert openmpi.run("script_phases.py", env=FINDS_MODULE).stdout == ""
    trace = openmpi.trace("script_phases.py", env=FINDS_MODULE)
    assert trace.job.stdout == ""
    expected = "+step +assemble +MPI_Barrier -MPI_Barrier -assemble +lösen -lösen -step +output -output"
    assert steps(trace) == expected


def test_fortran(mpi):
    program = mpi.compile("fortran_phases.f90", flags=["-std=f2008", "-Wall", "-Werror"])
    mpi.run([program])
    assert steps(mpi.trace([program])) == "+step +assemble +MPI_Barrier -MPI_Barrier -assemble -step"
