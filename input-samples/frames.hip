// The slow program of docs/walk-through.md: it reads 40 frames and smooths each. With -DFIXED it reads ahead.
#include <hip/hip_runtime.h>

#include <chrono>
#include <cstdio>
#include <future>
#include <thread>

constexpr int kFrames = 40, kPixels = 1 << 14;

__global__ void smooth(const float* in, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int near = -16; near < 16; near++) sum += in[(i + near + kPixels) % kPixels];
  out[i] += sum / 32;
}

// The sleep stands for a disk.
static float read_frame(int number) {
  std::this_thread::sleep_for(std::chrono::milliseconds(8));
  return number;
}

int main() {
  float *in, *out;
  if (hipHostMalloc(&in, kPixels * sizeof(float)) || hipHostMalloc(&out, kPixels * sizeof(float))) return 1;
  std::fill_n(out, kPixels, 0.0f);
#ifdef FIXED
  auto next = std::async(std::launch::async, read_frame, 0);
#endif
  for (int frame = 0; frame < kFrames; frame++) {
#ifdef FIXED
    std::fill_n(in, kPixels, next.get());
    next = std::async(std::launch::async, read_frame, frame + 1);
#else
    std::fill_n(in, kPixels, read_frame(frame));
#endif
    smooth<<<kPixels / 256, 256>>>(in, out);
    if (hipDeviceSynchronize()) return 1;
  }
  std::printf("sum %.0f\n", out[0]);
}
