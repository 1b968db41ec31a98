// Runs each of the compiler's MFMA builtins once, and compares it with a product on the CPU.
// Elements are placed by the formulas of AMD's ISA guides. They are small integers, so every sum is exact.
#include <hip/hip_runtime.h>

#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "expect.h"

enum Format { F64, F32, F16, BF16, I8, FP8, BF8 };

// One wave's registers. A lane's elements are packed from its first byte.
struct Registers {
  alignas(128) char a[64][128], b[64][128], c[64][128];
};

struct Case {
  const char *name, *only_on;
  Format a, b;
  int size, depth, blocks, cbsz, abid, blgp;
  void (*kernel)(Registers*);
};
static std::vector<Case> cases;

template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
template <int N> using Floats = Vector<float, N>;
template <int N> using Ints = Vector<int, N>;
using Halves = Vector<_Float16, 4>;
using Shorts = Vector<short, 4>;
using TwoShorts = Vector<short, 2>;
using Doubles = Vector<double, 4>;

#define BUILT_ON_gfx(...) __VA_ARGS__
#ifdef __gfx90a__
#define BUILT_ON_gfx90a(...) __VA_ARGS__
#else
#define BUILT_ON_gfx90a(...)
#endif
#ifdef __gfx942__
#define BUILT_ON_gfx942(...) __VA_ARGS__
#else
#define BUILT_ON_gfx942(...)
#endif

#define CASE(arch, name, In, Out, a_format, b_format, size, depth, blocks, cbsz, abid, blgp)                  \
  __global__ void name##_##cbsz##_##abid##_##blgp(Registers* r) {                                             \
    BUILT_ON_##arch(Out& c = *(Out*)r->c[threadIdx.x];                                                        \
                    c = __builtin_amdgcn_mfma_##name(*(In*)r->a[threadIdx.x], *(In*)r->b[threadIdx.x], c, cbsz, abid, blgp);) \
  }                                                                                                           \
  static bool has_##name##_##cbsz##_##abid##_##blgp = &cases.emplace_back(                                    \
      Case{#name, #arch, a_format, b_format, size, depth, blocks, cbsz, abid, blgp, name##_##cbsz##_##abid##_##blgp});
#define PLAIN(arch, name, In, Out, format, size, depth, blocks) \
  CASE(arch, name, In, Out, format, format, size, depth, blocks, 0, 0, 0)

PLAIN(gfx, f32_32x32x1f32, float, Floats<32>, F32, 32, 1, 2)
PLAIN(gfx, f32_16x16x1f32, float, Floats<16>, F32, 16, 1, 4)
PLAIN(gfx, f32_4x4x1f32, float, Floats<4>, F32, 4, 1, 16)
PLAIN(gfx, f32_32x32x2f32, float, Floats<16>, F32, 32, 2, 1)
PLAIN(gfx, f32_16x16x4f32, float, Floats<4>, F32, 16, 4, 1)
PLAIN(gfx, f32_32x32x4f16, Halves, Floats<32>, F16, 32, 4, 2)
PLAIN(gfx, f32_16x16x4f16, Halves, Floats<16>, F16, 16, 4, 4)
PLAIN(gfx, f32_4x4x4f16, Halves, Floats<4>, F16, 4, 4, 16)
PLAIN(gfx, f32_32x32x8f16, Halves, Floats<16>, F16, 32, 8, 1)
PLAIN(gfx, f32_16x16x16f16, Halves, Floats<4>, F16, 16, 16, 1)
PLAIN(gfx, f32_32x32x4bf16_1k, Shorts, Floats<32>, BF16, 32, 4, 2)
PLAIN(gfx, f32_16x16x4bf16_1k, Shorts, Floats<16>, BF16, 16, 4, 4)
PLAIN(gfx, f32_4x4x4bf16_1k, Shorts, Floats<4>, BF16, 4, 4, 16)
PLAIN(gfx, f32_32x32x8bf16_1k, Shorts, Floats<16>, BF16, 32, 8, 1)
PLAIN(gfx, f32_16x16x16bf16_1k, Shorts, Floats<4>, BF16, 16, 16, 1)
PLAIN(gfx, i32_32x32x4i8, int, Ints<32>, I8, 32, 4, 2)
PLAIN(gfx, i32_16x16x4i8, int, Ints<16>, I8, 16, 4, 4)
PLAIN(gfx, i32_4x4x4i8, int, Ints<4>, I8, 4, 4, 16)
PLAIN(gfx, f64_16x16x4f64, double, Doubles, F64, 16, 4, 1)
PLAIN(gfx, f64_4x4x4f64, double, double, F64, 4, 4, 4)
CASE(gfx, f32_32x32x1f32, float, Floats<32>, F32, F32, 32, 1, 2, 1, 1, 1)
CASE(gfx, f32_16x16x4f16, Halves, Floats<16>, F16, F16, 16, 4, 4, 1, 0, 2)
CASE(gfx, i32_16x16x4i8, int, Ints<16>, I8, I8, 16, 4, 4, 2, 3, 3)
CASE(gfx, f32_4x4x1f32, float, Floats<4>, F32, F32, 4, 1, 16, 3, 5, 4)
CASE(gfx, f32_4x4x4bf16_1k, Shorts, Floats<4>, BF16, BF16, 4, 4, 16, 4, 14, 5)
CASE(gfx, f32_16x16x4f32, float, Floats<4>, F32, F32, 16, 4, 1, 0, 0, 6)
CASE(gfx, f32_32x32x2f32, float, Floats<16>, F32, F32, 32, 2, 1, 0, 0, 7)

PLAIN(gfx90a, i32_32x32x8i8, int, Ints<16>, I8, 32, 8, 1)
PLAIN(gfx90a, i32_16x16x16i8, int, Ints<4>, I8, 16, 16, 1)
PLAIN(gfx90a, f32_32x32x2bf16, TwoShorts, Floats<32>, BF16, 32, 2, 2)
PLAIN(gfx90a, f32_16x16x2bf16, TwoShorts, Floats<16>, BF16, 16, 2, 4)
PLAIN(gfx90a, f32_4x4x2bf16, TwoShorts, Floats<4>, BF16, 4, 2, 16)
PLAIN(gfx90a, f32_32x32x4bf16, TwoShorts, Floats<16>, BF16, 32, 4, 1)
PLAIN(gfx90a, f32_16x16x8bf16, TwoShorts, Floats<4>, BF16, 16, 8, 1)

PLAIN(gfx942, i32_32x32x16_i8, long, Ints<16>, I8, 32, 16, 1)
PLAIN(gfx942, i32_16x16x32_i8, long, Ints<4>, I8, 16, 32, 1)
PLAIN(gfx942, f32_32x32x4_xf32, Floats<2>, Floats<16>, F32, 32, 4, 1)
PLAIN(gfx942, f32_16x16x8_xf32, Floats<2>, Floats<4>, F32, 16, 8, 1)
PLAIN(gfx942, f32_32x32x16_fp8_fp8, long, Floats<16>, FP8, 32, 16, 1)
PLAIN(gfx942, f32_16x16x32_fp8_fp8, long, Floats<4>, FP8, 16, 32, 1)
PLAIN(gfx942, f32_32x32x16_bf8_bf8, long, Floats<16>, BF8, 32, 16, 1)
PLAIN(gfx942, f32_16x16x32_bf8_bf8, long, Floats<4>, BF8, 16, 32, 1)
CASE(gfx942, f32_32x32x16_fp8_bf8, long, Floats<16>, FP8, BF8, 32, 16, 1, 0, 0, 0)
CASE(gfx942, f32_16x16x32_fp8_bf8, long, Floats<4>, FP8, BF8, 16, 32, 1, 0, 0, 0)
CASE(gfx942, f32_32x32x16_bf8_fp8, long, Floats<16>, BF8, FP8, 32, 16, 1, 0, 0, 0)
CASE(gfx942, f32_16x16x32_bf8_fp8, long, Floats<4>, BF8, FP8, 16, 32, 1, 0, 0, 0)
// For doubles, the bits of BLGP negate A, B and C.
CASE(gfx942, f64_16x16x4f64, double, Doubles, F64, F64, 16, 4, 1, 0, 0, 5)
CASE(gfx942, f64_4x4x4f64, double, double, F64, F64, 4, 4, 4, 0, 0, 2)

template <class T> static void put(char* lane, int index, T value) { memcpy(lane + index * sizeof(T), &value, sizeof(T)); }

// `value` is from -7 to 7.
static void put(char* lane, int index, Format format, int value) {
  static const unsigned short kHalves[] = {0, 0x3c00, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600, 0x4700};
  static const unsigned short kBfloats[] = {0, 0x3f80, 0x4000, 0x4040, 0x4080, 0x40a0, 0x40c0, 0x40e0};
  static const unsigned char kFp8[] = {0, 0x40, 0x48, 0x4c, 0x50, 0x52, 0x54, 0x56};
  static const unsigned char kBf8[] = {0, 0x40, 0x44, 0x46, 0x48, 0x49, 0x4a, 0x4b};
  int sign = value < 0, magnitude = abs(value);
  switch (format) {
    case F64: return put<double>(lane, index, value);
    case F32: return put<float>(lane, index, value);
    case F16: return put<short>(lane, index, sign << 15 | kHalves[magnitude]);
    case BF16: return put<short>(lane, index, sign << 15 | kBfloats[magnitude]);
    case I8: return put<char>(lane, index, value);
    case FP8: return put<char>(lane, index, sign << 7 | kFp8[magnitude]);
    case BF8: return put<char>(lane, index, sign << 7 | kBf8[magnitude]);
  }
}

static bool passes(const Case& test, Registers* r) {
  static std::minstd_rand random;
  auto small = [] { return int(random() % 15) - 7; };
  const int n = test.size, run = n * test.depth * test.blocks / 64, height = test.a == F64 ? 1 : 4;
  int a[64][8], b[64][8];
  for (int lane = 0; lane < 64; lane++)
    for (int item = 0; item < run; item++) {
      put(r->a[lane], item, test.a, a[lane][item] = small());
      put(r->b[lane], item, test.b, b[lane][item] = small());
    }
  const int blgp = test.a == F64 ? 0 : test.blgp, negated = test.blgp - blgp;
  // For each pattern, where each quarter of the wave gets its B from.
  const int kQuarters[8][4] = {{0, 1, 2, 3}, {0, 1, 0, 1}, {2, 3, 2, 3}, {1, 2, 3, 0},
                               {0, 0, 0, 0}, {1, 1, 1, 1}, {2, 2, 2, 2}, {3, 3, 3, 3}};
  const int blocks_per_item = (64 * height + n * n - 1) / (n * n), groups_per_item = 64 / blocks_per_item / n;
  Registers expected{};
  memset(r->c, 0, sizeof r->c);
  for (int block = 0; block < test.blocks; block++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        int addend = small(), sum = negated & 4 ? -addend : addend;
        int block_of_a = block - block % (1 << test.cbsz) + test.abid;
        for (int k = 0; k < test.depth; k++) {
          int lane_of_a = i + n * (block_of_a + test.blocks * (k / run));
          int lane_of_b = j + n * (block + test.blocks * (k / run));
          int product = a[lane_of_a][k % run] * b[kQuarters[blgp][lane_of_b / 16] * 16 + lane_of_b % 16][k % run];
          sum += (negated ^ negated >> 1) & 1 ? -product : product;
        }
        int group = i / height;
        int item = i % height + height * (group / groups_per_item + n / height / groups_per_item * (block / blocks_per_item));
        int lane = j + n * (block % blocks_per_item + blocks_per_item * (group % groups_per_item));
        for (auto [to, value] : {std::pair{r->c[lane], addend}, {expected.c[lane], sum}})
          test.a == I8 ? put<int>(to, item, value) : put(to, item, test.a == F64 ? F64 : F32, value);
      }
  test.kernel<<<1, 64>>>(r);
  OK(hipDeviceSynchronize());
  // A sum of zero may have either sign.
  for (int word = 0; word < 64 * 32; word++)
    if (((unsigned*)r->c)[word] == 1u << 31) ((unsigned*)r->c)[word] = 0;
  return !memcmp(r->c, expected.c, sizeof r->c);
}

int main() {
  hipDeviceProp_t device;
  Registers* registers;
  OK(hipGetDeviceProperties(&device, 0));
  OK(hipHostMalloc(&registers, sizeof *registers));
  int ran = 0, passed = 0;
  for (const Case& test : cases) {
    if (!strstr(device.gcnArchName, test.only_on)) continue;
    ran++;
    if (passes(test, registers)) passed++;
    else printf("%s is wrong with cbsz %d, abid %d, blgp %d\n", test.name, test.cbsz, test.abid, test.blgp);
  }
  printf("%d of %d checks passed\n", passed, ran);
  return passed != ran;
}
