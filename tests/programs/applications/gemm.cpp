// gemm (TYPE TRANSPOSES M N K)...: rocBLAS computes D = 2 op(A) op(B) + 3 C, and the CPU checks it.
// TYPE is f64, f32, f16, bf16 or i8, and TRANSPOSES is NN, NT, TN or TT. Elements are small integers, so sums are exact.
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>

#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "../expect.h"

struct Bfloat {
  unsigned short bits;
  Bfloat(float value) { memcpy(&bits, (char*)&value + 2, 2); }
};

static std::vector<int> small_integers(size_t count) {
  static std::minstd_rand random;
  std::vector<int> values(count);
  for (int& value : values) value = int(random() % 15) - 7;
  return values;
}

template <class T> static void* on_device(const std::vector<int>& values) {
  std::vector<T> converted(values.begin(), values.end());
  void* memory;
  OK(hipMalloc(&memory, values.size() * sizeof(T)));
  OK(hipMemcpy(memory, converted.data(), values.size() * sizeof(T), hipMemcpyHostToDevice));
  return memory;
}

template <class In, class Out>
static void multiply(rocblas_handle handle, rocblas_datatype in, rocblas_datatype out, char** words) {
  const bool flip_a = words[1][0] == 'T', flip_b = words[1][1] == 'T';
  const int m = atoi(words[2]), n = atoi(words[3]), k = atoi(words[4]);
  auto a = small_integers(m * k), b = small_integers(k * n), c = small_integers(m * n);
  void *device_a = on_device<In>(a), *device_b = on_device<In>(b), *device_c = on_device<Out>(c);
  auto operation = [](bool flip) { return flip ? rocblas_operation_transpose : rocblas_operation_none; };
  Out alpha = 2, beta = 3;
  OK(rocblas_gemm_ex(handle, operation(flip_a), operation(flip_b), m, n, k, &alpha, device_a, in, flip_a ? k : m,
                     device_b, in, flip_b ? n : k, &beta, device_c, out, m, device_c, out, m, out,
                     rocblas_gemm_algo_standard, 0, 0));
  std::vector<Out> d(m * n);
  OK(hipMemcpy(d.data(), device_c, d.size() * sizeof(Out), hipMemcpyDeviceToHost));
  // Every element of a small product, and a sample of a large one that reaches every row and column.
  for (int index = 0; index < m * n; index += m * n > 1 << 18 ? 1021 : 1) {
    int i = index % m, j = index / m, sum = 0;
    for (int l = 0; l < k; l++) sum += a[flip_a ? l + i * k : i + l * m] * b[flip_b ? j + l * n : l + j * k];
    EXPECT(d[index] == 2 * sum + 3 * c[index]);
  }
  for (void* memory : {device_a, device_b, device_c}) OK(hipFree(memory));
}

int main(int argc, char** argv) {
  rocblas_handle handle;
  OK(rocblas_create_handle(&handle));
  EXPECT(argc % 5 == 1);
  for (char** words = argv + 1; *words; words += 5) {
    std::string type = words[0];
    if (type == "f64") multiply<double, double>(handle, rocblas_datatype_f64_r, rocblas_datatype_f64_r, words);
    else if (type == "f32") multiply<float, float>(handle, rocblas_datatype_f32_r, rocblas_datatype_f32_r, words);
    else if (type == "f16") multiply<_Float16, float>(handle, rocblas_datatype_f16_r, rocblas_datatype_f32_r, words);
    else if (type == "bf16") multiply<Bfloat, float>(handle, rocblas_datatype_bf16_r, rocblas_datatype_f32_r, words);
    else if (type == "i8") multiply<signed char, int>(handle, rocblas_datatype_i8_r, rocblas_datatype_i32_r, words);
    else EXPECT(!"a known type");
  }
  OK(rocblas_destroy_handle(handle));
  puts("ok");
}
