// special_kernels spin|print|denormal|abort|cube|wild: one kernel for each behaviour. The last three end the program.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <string>

using Floats4 = float __attribute__((ext_vector_type(4)));

__global__ void spin_for_2_ms() {
    unsigned long long start = __builtin_amdgcn_s_memrealtime();
    while (__builtin_amdgcn_s_memrealtime() - start < 200'000) {}
}

__global__ void print_from_one_lane() {
    if (threadIdx.x == 70) printf("lane %d says %.2f\n", int(threadIdx.x), 1.0 / 4);
}

__global__ void underflow(Floats4 *results, float smallest, float three) {
    results->y = 1 / three;
    results->x = smallest * (three - 2.5f);
}

__global__ void give_up() { __builtin_trap(); }

__global__ void pick_cube_face(Floats4 *sums) { sums->x = __builtin_amdgcn_cubeid(sums->y, sums->z, sums->w); }

__global__ void write_to(int *pointer) { *pointer = 1; }

int main(int argc, char **argv) {
    std::string mode = argc > 1 ? argv[1] : "";
    Floats4 *sums;
    if (hipMalloc(&sums, sizeof *sums) != hipSuccess) return 2;
    if (mode == "spin")
        for (int i = 0; i < 9; i++) spin_for_2_ms<<<4, 128>>>();
    if (mode == "print") print_from_one_lane<<<1, 128>>>();
    if (mode == "denormal") {
        Floats4 results;
        underflow<<<1, 1>>>(sums, 0x1p-126f, 3);
        if (hipMemcpy(&results, sums, sizeof results, hipMemcpyDeviceToHost) != hipSuccess) return 2;
        printf("%a %a\n", double(results.x), double(results.y));
    }
    if (mode == "abort") give_up<<<1, 1>>>();
    if (mode == "cube") pick_cube_face<<<1, 64>>>(sums);
    if (mode == "wild") write_to<<<1, 1>>>(reinterpret_cast<int *>(0x12345000));
    return hipDeviceSynchronize() != hipSuccess;
}
