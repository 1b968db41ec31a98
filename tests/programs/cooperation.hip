// Kernels whose lanes, waves and workgroups work together, through every kind of memory. Each result is checked.
#include <hip/hip_runtime.h>
// ROCm 5.2 needs this one second.
#include <hip/hip_cooperative_groups.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <vector>

#include "expect.h"

using u32 = uint32_t;
using u64 = unsigned long long;
using Words4 = u32 __attribute__((ext_vector_type(4)));
using Words16 = u32 __attribute__((ext_vector_type(16)));

constexpr u32 BLOCK = 256, BLOCKS = 6, COUNT = BLOCK * BLOCKS;
static u32 *in, *out;
static int checks, failures;

__host__ __device__ static u32 value(u32 i) { return (i + 1) * 2654435761u; }

template <class Expected> void expect(const char *name, Expected expected, u32 count = COUNT) {
    std::vector<u32> got(COUNT);
    OK(hipMemcpy(got.data(), out, COUNT * sizeof(u32), hipMemcpyDeviceToHost));
    OK(hipMemset(out, 0, COUNT * sizeof(u32)));
    checks++;
    for (u32 i = 0; i < count; i++) {
        if (got[i] == u32(expected(i))) continue;
        printf("%s: item %u gave %#x, not %#x\n", name, i, got[i], u32(expected(i)));
        failures++;
        return;
    }
}

template <class F> __global__ void each(const u32 *in, u32 *out, F f) {
    u32 i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = f(in, i, in[i]);
}

// The GPU's side sees its item's number `i` and value `x`; the CPU's side sees only `i`.
#define CHECK(name, expected, ...)                                                                        \
    each<<<BLOCKS, BLOCK>>>(in, out, [] __device__(const u32 *in, u32 i, u32 x) -> u32 { __VA_ARGS__; }); \
    expect(name, [](u32 i) { return expected; })

template <class F> u32 sum(u32 first, u32 end, F term) {
    u32 total = 0;
    while (first < end) total += term(first++);
    return total;
}

void between_lanes() {
#define DPP(control, rows, banks, zero) return __builtin_amdgcn_update_dpp(7, x, control, rows, banks, zero)
    CHECK("quad_perm", value(i ^ 3), DPP(0x1b, 15, 15, false));
    CHECK("row_shl", i % 16 < 13 ? value(i + 3) : 7, DPP(0x103, 15, 15, false));
    CHECK("row_shr", i % 16 >= 2 ? value(i - 2) : 0, DPP(0x112, 15, 15, true));
    CHECK("row_ror", value((i & ~15) + (i - 5) % 16), DPP(0x125, 15, 15, false));
    CHECK("wave_shr", i % 64 ? value(i - 1) : 7, DPP(0x138, 15, 15, false));
    CHECK("row_mirror", i / 4 % 4 == 1 ? value(i ^ 15) : 7, DPP(0x140, 15, 2, false));
    CHECK("row_bcast:15", i & 16 ? value((i & ~15) - 1) : 7, DPP(0x142, 10, 15, false));
    CHECK("row_bcast:31", i & 32 ? value((i & ~31) - 1) : 7, DPP(0x143, 12, 15, false));
    CHECK("shuffle", sum(i & ~63, (i | 63) + 1, value), for (int d = 1; d < 64; d *= 2) x += __shfl_xor(x, d); return x);
    CHECK("permute", value((i & ~63) + (i - 9) % 64), return __builtin_amdgcn_ds_permute((i + 9) * 4, x));
    CHECK("swizzle", value(i ^ 5), return __builtin_amdgcn_ds_swizzle(x, 5 << 10 | 31));
    CHECK("readlane", value(i & ~63 | 41), return __builtin_amdgcn_readlane(x, 41));
    CHECK("first lane", i % 64 > 8 ? value(i & ~63 | 9) : 0, return i % 64 > 8 ? __builtin_amdgcn_readfirstlane(x) : 0);
    CHECK("ballot", sum(i & ~63, i, [](u32 j) { return value(j) >> 31; }), u64 votes = __ballot(x >> 31);
          return __builtin_amdgcn_mbcnt_hi(votes >> 32, __builtin_amdgcn_mbcnt_lo(votes, 0)));
}

// Sends an element to the mirror-image thread of the workgroup.
template <class T> __device__ T through_lds(T element) {
    __shared__ T shared[BLOCK];
    shared[threadIdx.x] = element;
    __syncthreads();
    return shared[BLOCK - 1 - threadIdx.x];
}

__device__ __noinline__ u32 read_anywhere(const volatile u32 *pointer) { return *pointer; }
__device__ __noinline__ u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ u32 doubled(u32 x) { return 2 * x; }
__device__ __noinline__ u32 inverted(u32 x) { return ~x; }
__device__ u32 (*functions[2])(u32) = {doubled, inverted};
__device__ u32 buffer_load(Words4 buffer, u32 offset, u32 uniform, int flags) asm("llvm.amdgcn.raw.buffer.load.i32");
__constant__ u32 squares[4] = {0, 1, 4, 9};

void memory_and_calls() {
    CHECK("LDS bytes", int8_t(value(i ^ 255)), return through_lds(int8_t(x)));
    CHECK("LDS shorts", uint16_t(value(i ^ 255) >> 16), return through_lds(uint16_t(x >> 16)));
    CHECK("LDS doubles", value(i ^ 255), return u32(through_lds(double(x))));
    CHECK("LDS quads", value(i ^ 255) * 2 + (i ^ 255), Words4 q = through_lds(Words4{x, i, 0, x}); return q.x + q.y + q.w);
    CHECK("LDS pairs", value(i & ~192) + value(i & ~192 | 64), __shared__ u32 s[BLOCK]; s[threadIdx.x] = x;
          __syncthreads(); return s[i % 64] + s[i % 64 + 64]);
    CHECK("barrier count", sum(i & ~255, (i | 255) + 1, [](u32 j) { return value(j) >> 31; }),
          return __syncthreads_count(x >> 31));
    CHECK("short loads", int8_t(value(i) >> 8) + int16_t(value(i ^ 1) >> 16),
          return ((const int8_t *)in)[4 * i + 1] + ((const int16_t *)in)[2 * (i ^ 1) + 1]);
    CHECK("wide loads", value(i & ~3) ^ value(i | 3), Words4 q = ((const Words4 *)in)[i / 4];
          asm volatile("" : "+v"(q)); return q.x ^ q.w);
    CHECK("constants", i % 4 * (i % 4), return squares[i % 4]);
    CHECK("scratch", value(i) + value(i) % 100, volatile u32 own[100]; for (u32 j = 0; j < 100; j++) own[j] = x + j;
          __syncthreads(); return own[x % 100]);
    CHECK("flat", value(i) + i % 3, __shared__ u32 s[BLOCK]; s[threadIdx.x] = x + 1; u32 own = x + 2;
          return read_anywhere(i % 3 == 0 ? in + i : i % 3 == 1 ? s + threadIdx.x : &own));
    CHECK("indexed registers", value(i & ~15 | i / 256) + 1, Words16 row = ((const Words16 *)in)[i / 16];
          u32 at = blockIdx.x; row[at] += 1; asm volatile("" : "+v"(row)); return row[at]);
    CHECK("recursion", (std::vector<u32>{0, 1, 1, 2, 3, 5, 8}[i % 7]), return fibonacci(i % 7));
    CHECK("function pointers", i % 2 ? ~value(i) : 2 * value(i), return functions[i % 2](x));
    CHECK("accumulation registers", value(i) - i, u32 a, b;
          asm volatile("v_accvgpr_write_b32 %0, %2\nv_accvgpr_write_b32 %1, %3" : "=&a"(a), "=&a"(b) : "v"(x), "v"(i));
          return a - b);
    CHECK("buffer range", i < 1001 ? value(i) : 0, Words4 buffer = {u32(u64(in)), u32(u64(in) >> 32), 1001 * 4, 0x20000};
          return buffer_load(buffer, i * 4, 0, 0));
    CHECK("clock", 1, u64 start = __builtin_amdgcn_s_memrealtime(), cycles = __builtin_amdgcn_s_memtime();
          while (__builtin_amdgcn_s_memrealtime() - start < 1000) {} return __builtin_amdgcn_s_memtime() - cycles > 0);
}

struct Totals {
    u32 sum, bits, least, most, wrapped, swapped;
    u64 wide;
    double real;
    float single;
};

__host__ __device__ u32 flip_once(u32 total, u32 x) { return total ^ x >> 3; }

__device__ void contribute(Totals &totals, u32 x) {
    atomicAdd(&totals.sum, x);
    atomicXor(&totals.bits, x);
    atomicMin((int *)&totals.least, int(x));
    atomicMax(&totals.most, x);
    atomicInc(&totals.wrapped, 99);
    for (u32 seen = 0, old; (old = atomicCAS(&totals.swapped, seen, flip_once(seen, x))) != seen;) seen = old;
    atomicAdd(&totals.wide, u64(x) << 8);
    unsafeAtomicAdd(&totals.real, double(x));
    unsafeAtomicAdd(&totals.single, float(x >> 24));
}

__global__ void add_in_global(const u32 *in, Totals *totals) { contribute(*totals, in[blockIdx.x * BLOCK + threadIdx.x]); }

__global__ void add_in_lds(const u32 *in, Totals *result) {
    __shared__ Totals totals;
    if (threadIdx.x == 0) totals = {};
    __syncthreads();
    for (u32 i = threadIdx.x; i < COUNT; i += BLOCK) contribute(totals, in[i]);
    __syncthreads();
    if (threadIdx.x == 0) *result = totals;
}

void atomics() {
    Totals totals{};
    for (u32 i = 0; i < COUNT; i++) {
        u32 x = value(i);
        totals = {totals.sum + x, totals.bits ^ x, u32(std::min<int>(totals.least, x)), std::max(totals.most, x),
                  (i + 1) % 100, flip_once(totals.swapped, x), totals.wide + (u64(x) << 8), totals.real + x,
                  totals.single + (x >> 24)};
    }
    constexpr u32 WORDS = offsetof(Totals, single) / 4 + 1;
    auto word = [&](u32 i) { u32 bits; __builtin_memcpy(&bits, (char *)&totals + 4 * i, 4); return bits; };
    add_in_global<<<BLOCKS, BLOCK>>>(in, (Totals *)out);
    expect("global atomics", word, WORDS);
    add_in_lds<<<1, BLOCK>>>(in, (Totals *)out);
    expect("LDS atomics", word, WORDS);
}

__global__ void number_in_three_dimensions(u32 *out) {
    u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    u32 i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[i] += value(i);
}

// Each workgroup waits for the one after it, so all must be resident.
__global__ void wait_for_next(u32 *out) {
    u32 next = 0;
    while (blockIdx.x + 1 < gridDim.x && (next = atomicAdd(out + blockIdx.x + 1, 0)) == 0) {}
    atomicExch(out + blockIdx.x, next + 1);
}

__global__ void mirror_across_grid(u32 *out) {
    u32 i = blockIdx.x * BLOCK + threadIdx.x;
    out[i] = value(i);
    cooperative_groups::this_grid().sync();
    u32 mirrored = out[COUNT - 1 - i];
    cooperative_groups::this_grid().sync();
    out[i] = mirrored;
}

void grids() {
    number_in_three_dimensions<<<dim3(2, 3, 2), dim3(7, 5, 3)>>>(out);
    expect("three dimensions", [](u32 i) { return i < 12 * 105 ? value(i) : 0; });
    wait_for_next<<<20, 1>>>(out);
    expect("waiting workgroups", [](u32 i) { return 20 - i; }, 20);
    void *arguments[] = {&out};
    OK(hipLaunchCooperativeKernel((void *)mirror_across_grid, BLOCKS, BLOCK, arguments, 0, nullptr));
    expect("grid barrier", [](u32 i) { return value(COUNT - 1 - i); });
    OK(hipMemset((char *)out + 5, 0xab, 1001));
    expect("fill", [](u32 i) { return i == 1 ? 0xababab00 : i == 251 ? 0xabab : i > 1 && i < 251 ? 0xabababab : 0; });
    OK(hipMemcpy(out, (char *)in + 1, 1000, hipMemcpyDeviceToDevice));
    expect("copy", [](u32 i) { return i < 250 ? value(i) >> 8 | value(i + 1) << 24 : 0; });
}

int main() {
    std::vector<u32> values(COUNT);
    for (u32 i = 0; i < COUNT; i++) values[i] = value(i);
    OK(hipMalloc(&in, COUNT * sizeof(u32)));
    OK(hipMalloc(&out, COUNT * sizeof(u32)));
    OK(hipMemcpy(in, values.data(), COUNT * sizeof(u32), hipMemcpyHostToDevice));
    between_lanes();
    memory_and_calls();
    atomics();
    grids();
    printf("%d of %d checks passed\n", checks - failures, checks);
    return failures != 0;
}
