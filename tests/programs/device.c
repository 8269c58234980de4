/* Each rank waits for its OpenCL device in each step, and rank 1's kernel is ten times as long. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <mpi.h>

static const char* source =
    "kernel void iterate(global float* x, int turns) {"
    "  for (int turn = 0; turn < turns; turn++) x[0] = x[0] * 0.999f + 1; }";

__attribute__((noinline)) static void offload(cl_command_queue queue, cl_kernel kernel, int turns) {
  clSetKernelArg(kernel, 1, sizeof turns, &turns);
  clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL);
  if (clFinish(queue) != CL_SUCCESS) MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char** argv) {
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS) return 1;
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 1, &device, NULL, NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "iterate", NULL);
  cl_mem value = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(float), &(float){1}, NULL);
  clSetKernelArg(kernel, 0, sizeof value, &value);
  offload(queue, kernel, 1); /* which compiles it */

  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 10; step++) {
    offload(queue, kernel, rank == 1 ? 40000000 : 4000000);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
