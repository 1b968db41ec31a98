// rocPRIM's device-wide algorithms, each checked against the standard library's. The sort also runs from a hipGraph.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <rocprim/device/device_binary_search.hpp>
#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_scan.hpp>
#include <vector>

#include "expect.h"

using Values = std::vector<unsigned>;

// Large enough that each algorithm needs many workgroups, and a multiple of no block size.
constexpr size_t COUNT = 100'003;

static unsigned *upload(const Values &values) {
    unsigned *device;
    OK(hipMalloc(&device, values.size() * sizeof(unsigned)));
    OK(hipMemcpy(device, values.data(), values.size() * sizeof(unsigned), hipMemcpyHostToDevice));
    return device;
}

// Each algorithm is called twice: first to learn how much temporary storage it needs.
template <class Algorithm> static auto with_storage(Algorithm algorithm) {
    void *storage = nullptr;
    size_t bytes = 0;
    OK(algorithm(storage, bytes));
    OK(hipMalloc(&storage, std::max<size_t>(bytes, 1)));
    return [=]() mutable { OK(algorithm(storage, bytes)); };
}

int main() {
    std::mt19937 random(1);
    Values values(COUNT), others(COUNT);
    std::generate(values.begin(), values.end(), std::ref(random));
    std::generate(others.begin(), others.end(), std::ref(random));
    unsigned *in = upload(values), *out = upload(Values(COUNT));
    hipStream_t stream;
    OK(hipStreamCreate(&stream));

    int failures = 0;
    auto expect = [&](const char *name, const Values &wanted) {
        Values got(wanted.size());
        OK(hipStreamSynchronize(stream));
        OK(hipMemcpy(got.data(), out, got.size() * sizeof(unsigned), hipMemcpyDeviceToHost));
        printf("%s: %s\n", name, got == wanted ? "right" : "WRONG");
        failures += got != wanted;
    };
    auto sorted = [](Values values) { return std::sort(values.begin(), values.end()), values; };
    Values wanted(COUNT);

    with_storage([&](void *storage, size_t &bytes) {
        return rocprim::reduce(storage, bytes, in, out, 0u, COUNT, rocprim::plus<unsigned>(), stream);
    })();
    expect("reduce", {std::accumulate(values.begin(), values.end(), 0u)});

    with_storage([&](void *storage, size_t &bytes) {
        return rocprim::inclusive_scan(storage, bytes, in, out, COUNT, rocprim::plus<unsigned>(), stream);
    })();
    std::partial_sum(values.begin(), values.end(), wanted.begin());
    expect("scan", wanted);

    auto sort = with_storage([&](void *storage, size_t &bytes) {
        return rocprim::radix_sort_keys(storage, bytes, in, out, COUNT, 0, 32, stream);
    });
    sort();
    Values ordered = sorted(values);
    expect("radix sort", ordered);

    unsigned *haystack = upload(ordered), *needles = upload(others);
    with_storage([&](void *storage, size_t &bytes) {
        return rocprim::lower_bound(storage, bytes, haystack, needles, out, COUNT, COUNT, rocprim::less<>(), stream);
    })();
    for (size_t i = 0; i < COUNT; i++) wanted[i] = std::lower_bound(ordered.begin(), ordered.end(), others[i]) - ordered.begin();
    expect("binary search", wanted);

    hipGraph_t graph;
    hipGraphExec_t executable;
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    sort();
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    for (const Values &input : {others, values}) {
        OK(hipMemcpy(in, input.data(), COUNT * sizeof(unsigned), hipMemcpyHostToDevice));
        OK(hipGraphLaunch(executable, stream));
        expect("radix sort in a graph", sorted(input));
    }
    return failures != 0;
}
