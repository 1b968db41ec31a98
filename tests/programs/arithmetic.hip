// Runs the same expressions on the GPU and the CPU, over corner cases and random bits, and compares the results.
// The expressions are chosen to make the compiler emit each family of arithmetic instructions.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <limits>
#include <random>
#include <type_traits>
#include <vector>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

constexpr int COUNT = 4096;
static void *device_memory;
static int checks, failures;

template <class To, class From> __host__ __device__ To bits_as(From from) {
    To to{};
    __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

// Three operands for each case: every pair of corner cases first, then random values of every size.
template <class T> std::vector<T> operands() {
    using Limits = std::numeric_limits<T>;
    std::vector<T> corners{T(0), T(1), T(-1), T(2), T(3), T(31), T(32), T(-100), Limits::max(), Limits::lowest()};
    if (!Limits::is_integer)
        corners.insert(corners.end(), {T(-0.0), T(0.5), T(-2.5), Limits::min(), Limits::denorm_min(), T(Limits::min() * 0.75),
                                       Limits::infinity(), T(-Limits::infinity()), Limits::quiet_NaN()});
    std::mt19937_64 random(sizeof(T));
    std::vector<T> values(3 * COUNT);
    for (T &value : values) {
        u64 bits = random(), kind = random() % 3;
        value = kind == 0 ? T(i64(bits) >> random() % 64) : kind == 1 ? T(i16(bits) / T(64)) : bits_as<T>(bits);
        if (value != value) value = Limits::quiet_NaN();
    }
    for (size_t i = 0; i < corners.size() * corners.size(); i++) {
        values[3 * i] = corners[i % corners.size()];
        values[3 * i + 1] = corners[i / corners.size()];
    }
    return values;
}

template <class T, class R, class F> __global__ void in_lanes(const T *in, R *out, F f) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = f(in[3 * i], in[3 * i + 1], in[3 * i + 2]);
}

// Operands that are the same in all lanes make the compiler use the scalar unit.
template <class T, class R, class F> __global__ void in_waves(const T *__restrict__ in, R *__restrict__ out, F f) {
    int i = blockIdx.x;
    out[i] = f(in[3 * i], in[3 * i + 1], in[3 * i + 2]);
}

template <class R> bool agrees(R got, R wanted, double ulps) {
    using Limits = std::numeric_limits<R>;
    if (memcmp(&got, &wanted, sizeof got) == 0 || (got != got && wanted != wanted)) return true;
    double unit = std::max<double>(std::fabs(double(wanted)) * Limits::epsilon(), Limits::denorm_min());
    return ulps > 0 && std::isfinite(double(wanted)) && std::fabs(double(got) - double(wanted)) <= ulps * unit;
}

template <class T, bool Scalar, class Gpu, class Cpu> void compare(const char *name, double ulps, Gpu gpu, Cpu cpu) {
    using R = decltype(cpu(T(), T(), T()));
    static const std::vector<T> in = operands<T>();
    T *device_in = static_cast<T *>(device_memory);
    R *device_out = reinterpret_cast<R *>(device_in + in.size());
    std::vector<R> out(COUNT);
    bool ran = hipMemcpy(device_in, in.data(), in.size() * sizeof(T), hipMemcpyHostToDevice) == hipSuccess;
    if constexpr (Scalar) in_waves<<<COUNT, 1>>>(device_in, device_out, gpu);
    else in_lanes<<<COUNT / 256, 256>>>(device_in, device_out, gpu);
    ran &= hipMemcpy(out.data(), device_out, COUNT * sizeof(R), hipMemcpyDeviceToHost) == hipSuccess;
    checks++;
    for (int i = 0; i < COUNT; i++) {
        R wanted = cpu(in[3 * i], in[3 * i + 1], in[3 * i + 2]);
        if (ran && agrees(out[i], wanted, ulps)) continue;
        printf("%s, %zu bytes%s: a=%#lx b=%#lx c=%#lx gave %#lx, not %#lx\n", name, sizeof(T), Scalar ? ", scalar" : "",
               bits_as<u64>(in[3 * i]), bits_as<u64>(in[3 * i + 1]), bits_as<u64>(in[3 * i + 2]), bits_as<u64>(out[i]),
               bits_as<u64>(wanted));
        failures++;
        return;
    }
}

#define ON_GPU(...) [] __device__(T a, T b, T c) { return __VA_ARGS__; }
#define ON_CPU(...) [](T a, T b, T c) { return __VA_ARGS__; }
#define SAME(...) compare<T, Scalar>(#__VA_ARGS__, 0, ON_GPU(__VA_ARGS__), ON_CPU(__VA_ARGS__))
#define LIKE(gpu, cpu) compare<T, Scalar>(#gpu, 0, ON_GPU(gpu), ON_CPU(cpu))
#define NEAR(ulps, gpu, cpu) compare<T, Scalar>(#gpu, ulps, ON_GPU(gpu), ON_CPU(T(cpu)))

template <class T> __host__ __device__ T least(T a, T b) { return a < b ? a : b; }
template <class T> __host__ __device__ T most(T a, T b) { return a > b ? a : b; }

template <class T, bool Scalar = false> void integers() {
    using U = std::make_unsigned_t<T>;
    using Wide = std::conditional_t<std::is_signed_v<T>, std::conditional_t<sizeof(T) == 8, __int128, i64>,
                                    std::conditional_t<sizeof(T) == 8, unsigned __int128, u64>>;
    constexpr int BITS = sizeof(T) * 8;
    SAME(T((u64(a) + U(b) - U(c)) * U(b) + U(a)));
    SAME(T(Wide(a) * b >> BITS));
    SAME(T(b == 0 || b == T(-1) ? 0 : a / b ^ c % b));
    SAME(T(T(U(a) << (b & (BITS - 1))) ^ (c >> (b & (BITS - 1))) ^ T(U(U(a) << 3) >> 6) ^ T(U(c) << 2) >> 5));
    SAME(T((a & b | ~a & c) + u64(T(~(a ^ c))) + u64(T(a & ~b | ~c))));
    SAME(T(least(least(a, b), c) ^ most(a, c) ^ least(most(b, T(3)), T(90))));
    SAME((a < b) + 2 * (a == c) + 4 * (b >= c) + 8 * (a != 3) + 16 * (c > 1000));
    SAME(T(least<Wide>(Wide(a) + b, std::numeric_limits<T>::max())));
    SAME(__builtin_popcountll(U(a)) + (b ? __builtin_clzll(U(b)) << 8 : 0) + (c ? __builtin_ctzll(U(c)) << 16 : 0));
    if constexpr (!Scalar) {
        SAME(float(a));
        SAME(double(a));
    }
}

void bits_and_bytes() {
    using T = u32;
    constexpr bool Scalar = false;
    SAME(__builtin_bitreverse32(a) ^ __builtin_bswap32(b) ^ __builtin_rotateright32(c, a));
    SAME(u32((u64(a) << 32 | b) >> (c & 31)));
    SAME((a & 0xffffff) * (b & 0xffffff) + c);
    SAME(i64(i32(a << 8) >> 8) * (i32(b << 8) >> 8));
    SAME(u64(a) * b + c + u64(i64(i32(a)) * i32(c) + i64(b)));
    SAME((a >> 8 & 0xff) * (b >> 16) + u32(i8(c >> 16)) + u32(i32(a) >> 16));
    SAME(float(a >> 16 & 0xff) + float(b >> 24) + float(u8(c)));
    SAME(a > b ? a - b : 0);
    SAME(bits_as<u32>(bits_as<Vector<u8, 4>>(a) + bits_as<Vector<u8, 4>>(b).wzxy * bits_as<Vector<u8, 4>>(c)));
    SAME(bits_as<u32>(bits_as<Vector<u16, 2>>(a).yx * bits_as<Vector<u16, 2>>(b) - bits_as<Vector<u16, 2>>(c).xx));
    SAME(bits_as<u32>(bits_as<Vector<i16, 2>>(a) >> (bits_as<Vector<i16, 2>>(b) & i16(15))));
    SAME(bits_as<u32>(__builtin_elementwise_max(bits_as<Vector<i16, 2>>(a), bits_as<Vector<i16, 2>>(b))));
    LIKE(__builtin_amdgcn_sdot4(a, b, c, false),
         i32(c + i8(a) * i8(b) + i8(a >> 8) * i8(b >> 8) + i8(a >> 16) * i8(b >> 16) + i8(a >> 24) * i8(b >> 24)));
    LIKE(__builtin_amdgcn_perm(a, b, 0x0c090d06), u32((a >> 16 & 0xff) | 0xff00 | (b >> 31 ? 0xff0000 : 0)));
}

template <class T> void floats() {
    constexpr bool Scalar = false;
    using Pair = Vector<T, 2>;
    SAME(a + b);
    SAME(-a * std::fabs(b));
    SAME(std::fma(a, -b, c));
    SAME(a / b);
    SAME(T(1) / a);
    SAME(std::fmin(a, std::fmax(b, c)) + T(0));
    SAME(std::floor(a) - std::ceil(b));
    SAME(std::rint(a) - std::trunc(b));
    SAME(std::round(a) + T(0));
    SAME(std::fmod(a, b));
    SAME(std::copysign(a, b));
    SAME(std::ldexp(a, i16(bits_as<u64>(b) >> 13) / 14));
    SAME([&] { int exponent = 0; return std::frexp(a, &exponent) + (std::isfinite(a) ? exponent : 0); }());
    SAME((a < b) + 2 * !(a >= c) + 4 * (b != c) + 8 * std::isnan(a) + 16 * std::isinf(b) + 32 * (c == T(0.5)));
    SAME(std::fabs(a) < T(2e9) ? i32(a) ^ u32(std::fabs(a)) : 0);
    SAME(std::fabs(a) < T(9e18) ? i64(a) : 0);
    SAME(std::conditional_t<sizeof(T) == 4, double, float>(a));
    SAME([&] { Pair pair = Pair{a, b} * Pair{c, c}; return pair.x < pair.y ? pair.x : pair.y; }());
    SAME([&] { Pair pair = Pair{a, b} - Pair{b, c}.yx; return pair.x * pair.y; }());
    NEAR(1, std::sqrt(a), std::sqrt(a));
    NEAR(2, std::exp(a), std::exp((long double)a));
    NEAR(3, std::log(a), std::log((long double)a));
    NEAR(2, std::sin(a), std::sin((long double)a));
    NEAR(2, std::cos(a), std::cos((long double)a));
    NEAR(3, std::atan2(a, b), std::atan2((long double)a, b));
    NEAR(2, std::pow(a, b), std::pow((long double)a, b));
    NEAR(2, std::tanh(a), std::tanh((long double)a));
    NEAR(2, std::cbrt(a), std::cbrt((long double)a));
}

void fast_singles() {
    using T = float;
    constexpr bool Scalar = false;
    NEAR(16, __sinf(std::fmin(std::fabs(a), 6.0f)) + 2, std::sin(std::fmin(std::fabs(a), 6.0f)) + 2);
    NEAR(16, __cosf(std::fmin(std::fabs(a), 6.0f)) + 2, std::cos(std::fmin(std::fabs(a), 6.0f)) + 2);
    SAME(std::fmin(std::fmax(a * b, 0.0f), 1.0f) + 0.0f);
}

// The CPU works on halves as doubles, from the definition of the format.
double widen(u16 half) {
    int exponent = half >> 10 & 31, mantissa = half & 1023;
    double size = exponent == 31 ? (mantissa ? NAN : INFINITY) : std::ldexp(mantissa + (exponent ? 1024 : 0), std::max(exponent, 1) - 25);
    return half >> 15 ? -size : size;
}

float round_to_half(double value) {
    if (value == 0 || !std::isfinite(value)) return value;
    int unit = std::max(std::ilogb(value), -14) - 10;
    double rounded = std::ldexp(std::rint(std::ldexp(value, -unit)), unit);
    return std::fabs(rounded) > 65504 ? std::copysign(INFINITY, value) : rounded;
}

void halves() {
    using T = u32;
    constexpr bool Scalar = false;
#define H(x) bits_as<_Float16>(u16(x))
#define H2(x) bits_as<Vector<_Float16, 2>>(x)
    LIKE(float(_Float16(H(a) + H(b >> 16))), round_to_half(widen(a) + widen(b >> 16)));
    LIKE(float(_Float16(H(a) * -H(b))), round_to_half(widen(a) * -widen(b)));
    LIKE(float(__builtin_fmaf16(H(a), H(b), H(c >> 16))), round_to_half(widen(a) * widen(b) + widen(c >> 16)));
    LIKE(float(_Float16(bits_as<float>(a))), round_to_half(bits_as<float>(a)));
    LIKE(__builtin_fmaf(H(a >> 16), H(b), 0.25f), std::fma(float(widen(a >> 16)), float(widen(b)), 0.25f));
    LIKE(float(__builtin_floorf16(H(a))), float(std::floor(widen(a))));
    LIKE(int(H(a) < H(b)) + 2 * int(H(a >> 16) != H(c)), (widen(a) < widen(b)) + 2 * (widen(a >> 16) != widen(c)));
    LIKE(([&] { auto pair = H2(a).yx * H2(b); return float(pair.x) - float(pair.y); }()),
         round_to_half(widen(a >> 16) * widen(b)) - round_to_half(widen(a) * widen(b >> 16)));
    LIKE(([&] { auto pair = H2(a) - H2(b).xx; return float(pair.x) * float(pair.y); }()),
         round_to_half(widen(a) - widen(b)) * round_to_half(widen(a >> 16) - widen(b)));
}

int main() {
    if (hipMalloc(&device_memory, 4 * COUNT * sizeof(u64)) != hipSuccess) return 2;
    integers<i8>();
    integers<u16>();
    integers<i16>();
    integers<u32>();
    integers<i32>();
    integers<u64>();
    integers<i64>();
    integers<u32, true>();
    integers<i32, true>();
    integers<i64, true>();
    bits_and_bytes();
    floats<float>();
    floats<double>();
    fast_singles();
    halves();
    printf("%d of %d checks passed\n", checks - failures, checks);
    return failures != 0;
}
