// Enhances video frames with one CUDA graph, captured from four streams: denoising, edges, tone and glow.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>

#define OK(x) do { auto e = (x); if (e != cudaSuccess) { fprintf(stderr, "%s: %s\n", #x, cudaGetErrorString(e)); exit(99); } } while (0)
#define PIXEL(image) int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y; if (x >= image.width || y >= image.height) return

constexpr int WIDTH = 2560, HEIGHT = 1440, BINS = 256, FRAMES = 30;

struct Image {
  float* pixels;
  int width, height;
  __device__ float& operator()(int x, int y) const { return pixels[min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)]; }
};

__global__ void decode(Image out, const unsigned char* in) { PIXEL(out); out(x, y) = powf(in[y * WIDTH + x] / 255.f, 2.2f); }
__global__ void encode(Image in, unsigned char* out) { PIXEL(in); out[y * WIDTH + x] = 255 * powf(__saturatef(in(x, y)), 1 / 2.2f); }

__global__ void bilateral(Image out, Image in, int radius) {
  PIXEL(out);
  float sum = 0, weights = 0;
  for (int j = -radius; j <= radius; j++)
    for (int i = -radius; i <= radius; i++) {
      float value = in(x + i, y + j), step = value - in(x, y), weight = __expf(-50 * step * step - .1f * (i * i + j * j));
      sum += weight * value, weights += weight;
    }
  out(x, y) = sum / weights;
}

__global__ void blur(Image out, Image in, int dx, int dy, int radius) {
  PIXEL(out);
  float sum = 0;
  for (int i = -radius; i <= radius; i++) sum += in(x + i * dx, y + i * dy);
  out(x, y) = sum / (2 * radius + 1);
}

__global__ void gradient(Image out, Image in) { PIXEL(out); out(x, y) = hypotf(in(x + 1, y) - in(x - 1, y), in(x, y + 1) - in(x, y - 1)); }
__global__ void sharpen(Image out, Image in, Image edges) { PIXEL(out); out(x, y) = in(x, y) + edges(x, y) * (4 * in(x, y) - in(x - 1, y) - in(x + 1, y) - in(x, y - 1) - in(x, y + 1)); }
__global__ void resize(Image out, Image in) { PIXEL(out); out(x, y) = in(x * in.width / out.width, y * in.height / out.height); }
__global__ void blend(Image out, Image a, Image b, float share) { PIXEL(out); out(x, y) = (1 - share) * a(x, y) + share * b(x, y); }

__device__ int bin(float value) { return __saturatef(value) * (BINS - 1); }
__global__ void histogram(Image in, int* bins) { PIXEL(in); if (x % 2 == 0 && y % 4 == 0) atomicAdd(&bins[bin(in(x, y))], 1); }
__global__ void prefix_sum(int* bins) { for (int i = 1; i < BINS; i++) bins[i] += bins[i - 1]; }
__global__ void equalize(Image out, Image in, const int* bins) { PIXEL(out); out(x, y) = float(bins[bin(in(x, y))]) / bins[BINS - 1]; }

static Image image(int shrink = 1) {
  Image made{nullptr, WIDTH / shrink, HEIGHT / shrink};
  OK(cudaMalloc(&made.pixels, sizeof(float) * made.width * made.height));
  return made;
}

struct Stage {
  Stage(const char* name) { nvtxRangePushA(name); }
  ~Stage() { nvtxRangePop(); }
};

template <class Kernel, class... Rest>
static void run(const char* name, cudaStream_t stream, Kernel kernel, Image first, Rest... rest) {
  Stage stage(name);
  kernel<<<dim3((first.width + 31) / 32, (first.height + 7) / 8), dim3(32, 8), 0, stream>>>(first, rest...);
}

static void wait(cudaStream_t waiter, cudaStream_t awaited) {
  cudaEvent_t event;
  OK(cudaEventCreate(&event));
  OK(cudaEventRecord(event, awaited));
  OK(cudaStreamWaitEvent(waiter, event));
}

int main() {
  unsigned char *frame, *result, *bytes;
  int* bins;
  OK(cudaMallocHost(&frame, WIDTH * HEIGHT));
  OK(cudaMallocHost(&result, WIDTH * HEIGHT));
  OK(cudaMalloc(&bytes, WIDTH * HEIGHT));
  OK(cudaMalloc(&bins, BINS * sizeof(int)));
  for (int i = 0; i < WIDTH * HEIGHT; i++) frame[i] = rand();
  Image linear = image(), clean = image(), rows = image(), smooth = image(), edge = image(), sharp = image(), toned = image();
  Image half = image(2), half_rows = image(2), halo = image(), mixed = image();
  cudaStream_t base, edges, tone, glow;
  for (auto stream : {&base, &edges, &tone, &glow}) OK(cudaStreamCreate(stream));

  OK(cudaStreamBeginCapture(base, cudaStreamCaptureModeGlobal));
  { Stage stage("upload"); OK(cudaMemcpyAsync(bytes, frame, WIDTH * HEIGHT, cudaMemcpyHostToDevice, base)); }
  run("decode", base, decode, linear, bytes);
  for (auto branch : {edges, tone, glow}) wait(branch, base);
  run("denoise", base, bilateral, clean, linear, 3);

  run("smooth rows", edges, blur, rows, linear, 1, 0, 4);
  run("smooth columns", edges, blur, smooth, rows, 0, 1, 4);
  run("find edges", edges, gradient, edge, smooth);

  { Stage stage("clear bins"); OK(cudaMemsetAsync(bins, 0, BINS * sizeof(int), tone)); }
  run("histogram", tone, histogram, linear, bins);
  { Stage stage("tone curve"); prefix_sum<<<1, 1, 0, tone>>>(bins); }

  run("shrink", glow, resize, half, linear);
  run("glow rows", glow, blur, half_rows, half, 1, 0, 16);
  run("glow columns", glow, blur, half, half_rows, 0, 1, 16);
  run("enlarge", glow, resize, halo, half);

  wait(base, edges);
  run("sharpen", base, sharpen, sharp, clean, edge);
  wait(base, tone);
  run("equalize", base, equalize, toned, sharp, bins);
  wait(base, glow);
  run("add glow", base, blend, mixed, toned, halo, .2f);
  run("encode", base, encode, mixed, bytes);
  { Stage stage("download"); OK(cudaMemcpyAsync(result, bytes, WIDTH * HEIGHT, cudaMemcpyDeviceToHost, base)); }
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  OK(cudaStreamEndCapture(base, &graph));
  OK(cudaGraphInstantiate(&exec, graph, 0));

  for (int i = 0; i < FRAMES; i++) {
    Stage stage("frame");
    OK(cudaGraphLaunch(exec, base));
    OK(cudaStreamSynchronize(base));
  }
  printf("%d\n", result[WIDTH * HEIGHT / 2]);
}
