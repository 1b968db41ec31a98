// OpenCL: builds a tiled matrix product from source, runs it, and checks it on the CPU.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include <vector>

#include "../expect.h"

static const char* kSource = R"(
kernel void multiply(global const float* a, global const float* b, global float* c) {
  local float tile_a[16][16], tile_b[16][16];
  int n = get_global_size(0), row = get_global_id(1), column = get_global_id(0), y = row % 16, x = column % 16;
  float sum = 0;
  for (int first = 0; first < n; first += 16) {
    tile_a[y][x] = a[row * n + first + x];
    tile_b[y][x] = b[(first + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; k++) sum += tile_a[y][k] * tile_b[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
})";

int main() {
  constexpr size_t kSize = 128, kBytes = kSize * kSize * sizeof(float);
  cl_platform_id platform;
  cl_device_id device;
  OK(clGetPlatformIDs(1, &platform, nullptr));
  OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, nullptr));
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
  cl_program program = clCreateProgramWithSource(context, 1, &kSource, nullptr, nullptr);
  OK(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
  cl_kernel kernel = clCreateKernel(program, "multiply", nullptr);
  std::vector<float> host[3];
  cl_mem buffers[3];
  for (int matrix = 0; matrix < 3; matrix++) {
    for (size_t i = 0; i < kSize * kSize; i++) host[matrix].push_back(i * (matrix + 3) % 17);
    buffers[matrix] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, kBytes, host[matrix].data(), nullptr);
    OK(clSetKernelArg(kernel, matrix, sizeof(cl_mem), &buffers[matrix]));
  }
  const size_t grid[] = {kSize, kSize}, workgroup[] = {16, 16};
  OK(clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, grid, workgroup, 0, nullptr, nullptr));
  OK(clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, kBytes, host[2].data(), 0, nullptr, nullptr));
  for (size_t i = 0; i < kSize * kSize; i++) {
    float sum = 0;
    for (size_t k = 0; k < kSize; k++) sum += host[0][i / kSize * kSize + k] * host[1][k * kSize + i % kSize];
    EXPECT(host[2][i] == sum);
  }
  puts("ok");
}
