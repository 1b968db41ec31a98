// A mock of the CUDA driver, CUPTI and NVTX, and a program that uses it: `mock_cuda MODE`.
//
// It acts as the real ones were seen to on an H200: each thread has its own buffer, a buffer comes back only when
// its work has finished or the flush is forced, and records name the clones that instantiating a graph makes.
// Built with -DPROGRAM it is the program; otherwise the library. Offsets are those of CUDA 13.0's headers.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef PROGRAM

int run_scenario(const char* mode);
int main(int argc, char** argv) { return run_scenario(argv[argc - 1]); }

#else

#define AT(type, base, offset) (*(type*)((char*)(base) + (offset)))
enum { COPY = 1, FILL = 2, KERNEL = 10, GRAPH = 51, RECORD_BYTES = 216 };
enum { DRIVER_DOMAIN = 1, RUNTIME_DOMAIN = 2, RESOURCE_DOMAIN = 3 };
enum { LAUNCH_KERNEL = 307, PROFILER_START = 308, PROFILER_STOP = 309, LAUNCH_GRAPH = 514, INSTANTIATE = 643, ENABLE_NODE = 650 };
enum { MALLOC = 20, FREE = 22, MEMCPY = 31, MEMCPY_2D_ASYNC = 44, STREAM_SYNC = 131, EVENT_RECORD = 135, EVENT_SYNC = 137 };
enum { GET_DEVICE = 17, STREAM_WAIT = 147, RUNTIME_LAUNCH = 211, OWN_STREAM_SYNC = 239 };
enum { CU_EVENT_RECORD = 119, CU_STREAM_SYNC = 126, CU_FILL = 220, CU_ALLOC = 243, CU_GET_CONTEXT = 304, CU_OWN_COPY = 397, LAUNCH_EX = 652 };
enum { CONTEXT_CREATED = 1, NODE_CREATED = 13, NODE_CLONED = 20 };

typedef struct { char* bytes; size_t size, used; int thread, is_open, is_running; } Buffer;
typedef struct { uint64_t id; const char* name; int microseconds, is_disabled; } Node;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Buffer buffers[4096];
static int buffer_count, version = 130001, has_rival;
static int stream = 13, other_stream = 14;
static _Atomic int flushes;
static size_t dropped;
static char kinds[64], watched[4][1024];
static _Atomic uint32_t calls;
static __thread uint32_t correlation;
static __thread const char* symbol;
static uint64_t (*now)(void);
static void (*callback)(void*, int, int, void*), (*lend)(char**, size_t*, size_t*), (*take_back)(void*, int, char*, size_t, size_t);
static Node diamond[4] = {{1, "top", 100}, {2, "fast_side", 200}, {3, "slow_side", 600}, {4, "bottom", 100}}, clones[4];

int cuptiGetVersion(int* out) { return *out = version, 0; }
int cuptiGetResultString(int status, const char** out) { return *out = "CUPTI_ERROR_MOCK", 0; }
int cuptiSubscribe(void** handle, void* function, void* data) { return has_rival ? 39 : (callback = function, 0); }
int cuptiSubscribe_v2(void** handle, void* function, void* data, void* params) {
  if (has_rival) snprintf(AT(char*, params, 16), AT(size_t, params, 24), "CUPTI for Rival");
  return cuptiSubscribe(handle, function, data);
}
int cuptiUnsubscribe(void* handle) { return callback = NULL, 0; }
int cuptiEnableCallback(int on, void* handle, int domain, int id) { return watched[domain][id] = on, 0; }
int cuptiEnableDomain(int on, void* handle, int domain) { return memset(watched[domain], on, 1024), 0; }
int cuptiGetCallbackName(int domain, int id, const char** out) {
  static const char* names[1024] = {[MALLOC] = "cudaMalloc_v3020", [FREE] = "cudaFree_v3020", [MEMCPY] = "cudaMemcpy_v3020",
    [MEMCPY_2D_ASYNC] = "cudaMemcpy2DAsync_v3020", [STREAM_SYNC] = "cudaStreamSynchronize_v3020",
    [EVENT_RECORD] = "cudaEventRecord_v3020", [EVENT_SYNC] = "cudaEventSynchronize_v3020",
    [STREAM_WAIT] = "cudaStreamWaitEvent_v3020", [RUNTIME_LAUNCH] = "cudaLaunchKernel_v7000",
    [GET_DEVICE] = "cudaGetDevice_v3020", [OWN_STREAM_SYNC] = "cudaStreamSynchronize_ptsz_v7000"};
  static const char* driver_names[1024] = {[LAUNCH_KERNEL] = "cuLaunchKernel", [LAUNCH_EX] = "cuLaunchKernelEx",
    [LAUNCH_GRAPH] = "cuGraphLaunch", [INSTANTIATE] = "cuGraphInstantiateWithFlags", [CU_ALLOC] = "cuMemAlloc_v2",
    [CU_OWN_COPY] = "cuMemcpyHtoD_v2_ptds", [CU_FILL] = "cuMemsetD32Async", [CU_EVENT_RECORD] = "cuEventRecord",
    [CU_STREAM_SYNC] = "cuStreamSynchronize", [CU_GET_CONTEXT] = "cuCtxGetCurrent"};
  return !(*out = (domain == DRIVER_DOMAIN ? driver_names : names)[id]);
}
// A stream is a pointer to its id. The null stream is 7, and a thread's own is 8.
int cuptiGetStreamIdEx(void* context, int* stream, uint8_t per_thread, int* out) { return *out = stream ? *stream : 7 + per_thread, 0; }
int cuptiGetGraphNodeId(Node* node, uint64_t* out) { return *out = node->id, 0; }
int cuptiActivitySetAttribute(int attribute, size_t* size, void* value) { return 0; }
int cuptiActivityRegisterTimestampCallback(void* function) { return now = function, 0; }
int cuptiActivityRegisterCallbacks(void* request, void* complete) { return lend = request, take_back = complete, 0; }
int cuptiActivityEnable(int kind) { return kinds[kind] = 1, 0; }
int cuptiActivityDisable(int kind) { return kinds[kind] = 0; }
int cuptiActivityGetNumDroppedRecords(void* context, int stream, size_t* out) { return *out = dropped, dropped = 0; }
int cuptiActivityGetNextRecord(char* buffer, size_t used, char** record) {
  *record = *record ? *record + RECORD_BYTES : buffer;
  return *record < buffer + used ? 0 : 12;
}
// Newest first, so that the order of arrival is never the order of launch.
int cuptiActivityFlushAll(int forced) {
  pthread_mutex_lock(&mutex);
  for (Buffer* buffer = buffers + buffer_count; buffer-- > buffers; buffer->is_open = 0)
    if (buffer->bytes && (forced || !buffer->is_running)) take_back(NULL, 0, buffer->bytes, buffer->size, buffer->used), buffer->bytes = NULL;
  flushes++;
  return pthread_mutex_unlock(&mutex);
}

// The range profiler. A counted kernel takes 9 us, and every other metric is the number of kernels counted so far.
static int is_counting, counted;
#define SUCCEEDS(function) int function(void) { return 0; }
SUCCEEDS(cuptiProfilerInitialize) SUCCEEDS(cuptiProfilerHostInitialize) SUCCEEDS(cuptiProfilerHostConfigAddMetrics)
SUCCEEDS(cuptiProfilerHostGetConfigImageSize) SUCCEEDS(cuptiProfilerHostGetConfigImage) SUCCEEDS(cuptiRangeProfilerEnable)
SUCCEEDS(cuptiRangeProfilerDisable) SUCCEEDS(cuptiRangeProfilerGetCounterDataSize) SUCCEEDS(cuptiRangeProfilerSetConfig)
SUCCEEDS(cuptiRangeProfilerCounterDataImageInitialize) SUCCEEDS(cuptiRangeProfilerDecodeData)
int cuptiDeviceGetChipName(void* p) { return AT(const char*, p, 24) = "GH100", 0; }
int cuptiProfilerHostGetBaseMetrics(void* p) {
  static const char* names[] = {"dram__bytes_read"};
  return AT(const char**, p, 32) = names, AT(size_t, p, 40) = !AT(int, p, 24), 0;
}
int cuptiProfilerHostGetMetricProperties(void* p) { return AT(const char*, p, 32) = "A metric", strstr(AT(char*, p, 24), "__") ? 0 : 17; }
int cuptiRangeProfilerStart(void) { return getenv("MOCK_FORBIDS_COUNTERS") ? 35 : (is_counting = 1, 0); }
int cuptiRangeProfilerStop(void) { return is_counting = 0; }
int cuptiRangeProfilerGetCounterDataInfo(void* p) { return AT(size_t, p, 32) = 1, 0; }
int cuptiProfilerHostEvaluateToGpuValues(void* p) {
  for (size_t i = 0; i < AT(size_t, p, 56); i++)
    AT(double*, p, 64)[i] = strcmp(AT(char**, p, 48)[i], "gpu__time_duration.sum") ? counted : 9000;
  return 0;
}

SUCCEEDS(cuInit) SUCCEEDS(cuDevicePrimaryCtxRetain) SUCCEEDS(cuCtxSetCurrent)
int cuCtxGetDevice(int* out) { return *out = 0; }
int cuDriverGetVersion(int* out) { return *out = 13000, 0; }
int cuDeviceGetCount(int* out) { return *out = 2, 0; }
int cuDeviceGetName(char* out, int size, int device) { return snprintf(out, size, "Mock GPU"), 0; }
int cuDeviceGetPCIBusId(char* out, int size, int device) { return snprintf(out, size, "0000:0%d:00.0", device), 0; }
int cuDeviceGetAttribute(int* out, int attribute, int device) { return *out = attribute == 75 ? 9 : attribute == 16 ? 132 : 0, 0; }
int cuGraphNodeGetType(Node* node, int* out) { return *out = 0, 0; }
int cuGraphChildGraphNodeGetGraph(void) { return 1; }
int cuGraphMemcpyNodeGetParams(void) { return 1; }
int cuGraphMemsetNodeGetParams(void) { return 1; }
int cuGraphKernelNodeGetParams_v2(Node* node, Node** function) { return *function = node, 0; }
int cuFuncGetName(const char** out, Node* function) { return *out = function->name, 0; }
int cuGraphGetNodes(Node* graph, Node** nodes, size_t* count) {
  for (int i = 0; nodes && i < 4; i++) nodes[i] = graph + i;
  return *count = 4, 0;
}
int cuGraphGetEdges(Node* graph, Node** from, Node** to, size_t* count) {
  for (int i = 0; from && i < 4; i++) from[i] = graph + "\0\0\1\2"[i], to[i] = graph + "\1\2\3\3"[i];
  return *count = 4, 0;
}

static void emit(char* record, int is_running) {
  if (!kinds[AT(int, record, 0)]) return;
  pthread_mutex_lock(&mutex);
  Buffer* buffer = buffers;
  while (buffer < buffers + buffer_count && !(buffer->is_open && buffer->thread == gettid() && buffer->used + RECORD_BYTES <= buffer->size)) buffer++;
  if (buffer == buffers + buffer_count) {
    buffer_count++, buffer->is_open = 1, buffer->thread = gettid();
    lend(&buffer->bytes, &buffer->size, &(size_t){0});
  }
  memcpy(buffer->bytes + buffer->used, record, RECORD_BYTES);
  buffer->used += RECORD_BYTES, buffer->is_running |= is_running;
  pthread_mutex_unlock(&mutex);
}

// A kernel without a duration never finishes. Those named `other_gpu` run on GPU 1.
static void emit_kernel(const char* name, uint64_t node, uint64_t start, int microseconds) {
  _Alignas(8) char record[RECORD_BYTES] = {KERNEL};
  AT(uint16_t, record, 6) = 40;
  if (is_counting) counted++;
  else if (microseconds) AT(uint64_t, record, 16) = start, AT(uint64_t, record, 24) = start + 1000 * microseconds;
  // Device, context, stream, grid, block, static and dynamic shared memory, and local memory.
  int numbers[] = {!strcmp(name, "other_gpu"), 1, stream, 5, 3, 2, 32, 4, 1, 512, 64, 24};
  memcpy(record + 40, numbers, sizeof numbers);
  AT(uint32_t, record, 92) = correlation, AT(const char*, record, 104) = name, AT(uint64_t, record, 144) = node;
  emit(record, !microseconds);
}

static void notify(int domain, int id, void* data) {
  if (callback && watched[domain][id]) callback(NULL, domain, id, data);
}

// The driver's calls inside a call of the runtime share its correlation id.
static void notify_call(int domain, int id, int is_exit, void* parameters, int result, uint64_t* scratch) {
  static __thread int depth;
  if (is_exit) depth--; else if (!depth++) correlation = ++calls;
  uint64_t data[9] = {is_exit, 0, (uint64_t)parameters, (uint64_t)&result, (uint64_t)symbol, 1, [7] = (uint64_t)scratch, correlation};
  notify(domain, id, data);
}

static void notify_node(int id, Node* node, Node* original) {
  void *graph_data[7] = {[2] = node, original}, *data[3] = {[2] = graph_data};
  notify(RESOURCE_DOMAIN, id, data);
}

#define CALL_IN(domain, id, parameters, result, ...) do { \
  uint64_t scratch = -1; \
  notify_call(domain, id, 0, parameters, 0, &scratch); __VA_ARGS__; notify_call(domain, id, 1, parameters, result, &scratch); \
} while (0)
#define CALL(...) CALL_IN(DRIVER_DOMAIN, __VA_ARGS__)
#define RUNTIME_CALL(id, parameters, ...) CALL_IN(RUNTIME_DOMAIN, id, ((void*[8]){LIST parameters}), 0, __VA_ARGS__)
#define DRIVER_CALL(id, parameters, ...) CALL(id, ((void*[8]){LIST parameters}), 0, __VA_ARGS__)
#define LIST(...) __VA_ARGS__

void launch(const char* name, int microseconds) {
  symbol = name;
  if (now) RUNTIME_CALL(RUNTIME_LAUNCH, ([6] = &stream), CALL(LAUNCH_KERNEL, (void*[8]){0}, 0, emit_kernel(name, 0, now(), microseconds)));
}

// Its kernel starts once the last one that was queued in this way has ended.
void queue_kernel(const char* name, int microseconds) {
  static uint64_t free_at;
  if (!now) return;
  uint64_t start = now() > free_at ? now() : free_at;
  symbol = name, free_at = start + 1000L * microseconds;
  RUNTIME_CALL(RUNTIME_LAUNCH, ([6] = &stream), CALL(LAUNCH_KERNEL, (void*[8]){0}, 0, emit_kernel(name, 0, start, microseconds)));
}

static void* launch_backward(void* unused) { return launch("backward", 20), NULL; }

static void transfer(int kind, int copy_kind) {
  _Alignas(8) char record[RECORD_BYTES] = {kind, [4] = copy_kind};
  uint64_t start = now();
  AT(uint64_t, record, 8) = 4096, AT(uint64_t, record, 16) = start, AT(uint64_t, record, 24) = start + 7000;
  RUNTIME_CALL(MEMCPY, ([2] = (void*)4096), AT(int, record, 40) = 7, AT(uint32_t, record, 44) = correlation, emit(record, 0));
}

static void launch_diamond(void) {
  uint64_t start = now(), offsets[] = {0, 100000, 100000, 700000};
  _Alignas(8) char whole[RECORD_BYTES] = {GRAPH};
  AT(uint64_t, whole, 8) = start, AT(uint64_t, whole, 16) = start + 800000, AT(int, whole, 28) = 2;
  CALL(LAUNCH_GRAPH, (void*[2]){clones}, 0, AT(uint32_t, whole, 4) = correlation, emit(whole, 0); for (int i = 0; i < 4 && !kinds[GRAPH]; i++)
    if (!clones[i].is_disabled) emit_kernel(clones[i].name, clones[i].id, start + offsets[i], clones[i].microseconds));
}

static void* nvtx[6][17];
static int nvtx_module(int module, void**** table, unsigned* size) {
  static void** slots[6][17];
  for (int id = 1; id < 16; id++) slots[module][id] = &nvtx[module][id];
  return *table = slots[module], *size = 16, 1;
}
static void* nvtx_export(int id) {
  static void* callbacks[] = {(void*)16, nvtx_module};
  return id == 1 ? callbacks : NULL;
}
#define NVTX(module, id, ...) (nvtx[module][id] ? ((void* (*)())nvtx[module][id])(__VA_ARGS__) : NULL)

static void inject(const char* variable, const char* symbol) {
  if (getenv(variable)) ((int (*)(void*))dlsym(dlopen(getenv(variable), RTLD_NOW), symbol))(nvtx_export);
}

static void discard(void) {}
static void* idle(void* unused) { return pause(), NULL; }

int run_scenario(const char* mode) {
#define MODE(name) if (!strcmp(mode, name))
  MODE("rival") has_rival = 1;
  MODE("11.7") version = 17;
  MODE("11.8") version = 18;
  MODE("future") version = 140000;
  MODE("unset") unsetenv("CUDA_INJECTION64_PATH");
  // Another thread may be reading this list, which `setenv` would grow in place or free.
  extern char** environ;
  setenv("MOCK_OWNS_THE_LIST", "1", 1);
  char** variables = environ;
  int count = 0;
  while (variables[count]) count++;
  MODE("threaded") pthread_create(&(pthread_t){0}, NULL, idle, NULL);
  inject("NVTX_INJECTION64_PATH", "InitializeInjectionNvtx2");
  inject("CUDA_INJECTION64_PATH", "InitializeInjection");
  notify(RESOURCE_DOMAIN, CONTEXT_CREATED, (void*[3]){0});
  launch("_Z5scalePfi", 10);
  MODE("turns") for (int i = 0; i < 3; i++) {
    pthread_t thread;
    pthread_create(&thread, NULL, launch_backward, NULL), pthread_join(thread, NULL);
    CALL(LAUNCH_KERNEL, (void*[8]){0}, 1, );
    CALL(LAUNCH_KERNEL, (void*[8]){0}, 0, notify_node(NODE_CREATED, diamond, NULL));
    launch("other_gpu", 30);
  }
  MODE("timeline") {
    void* range = NVTX(1, 5, "whole");
    NVTX(1, 3, L"caf\u00e9");
    transfer(COPY, 1), transfer(FILL, 2), transfer(COPY, 2);
    void *domain = NVTX(5, 12, "solver"), *event[6] = {[4] = (void*)3, NVTX(5, 10, domain, "step")};
    NVTX(5, 4, domain, event), launch("inside", 10), NVTX(5, 5, domain);
    NVTX(1, 7, range);
  }
  MODE("waits") {
    void* event = (void*)0xe0;
    RUNTIME_CALL(MALLOC, (NULL, (void*)1000), );
    transfer(COPY, 1);
    RUNTIME_CALL(EVENT_RECORD, (event, &stream), );
    RUNTIME_CALL(STREAM_WAIT, (&other_stream, event), );
    RUNTIME_CALL(MEMCPY_2D_ASYNC, ([4] = (void*)30, (void*)20, [7] = &other_stream), );
    RUNTIME_CALL(EVENT_SYNC, (event), );
    RUNTIME_CALL(STREAM_SYNC, (&stream), );
    RUNTIME_CALL(OWN_STREAM_SYNC, (NULL), );
  }
  MODE("queries") {
    RUNTIME_CALL(GET_DEVICE, (NULL), );
    launch("inside", 10);
  }
  MODE("domains") {
    void *domain = NVTX(5, 12, "io"), *event[6] = {[2] = (void*)5, (void*)0xffffffd6, (void*)1, "read"};
    NVTX(5, 4, domain, event), NVTX(1, 9, "solve"), NVTX(5, 5, domain), launch("inside", 10), NVTX(1, 11);
  }
  MODE("leaks") {
    void *freed = (void*)0xa00, *kept = (void*)0xb00, *raw = (void*)0xc00;
    RUNTIME_CALL(MALLOC, (&freed, (void*)1000), DRIVER_CALL(CU_ALLOC, (&(void*){(void*)0xd00}, (void*)4096), ));
    RUNTIME_CALL(MALLOC, (&kept, (void*)200), );
    RUNTIME_CALL(FREE, (freed), );
    DRIVER_CALL(CU_ALLOC, (&raw, (void*)30), );
  }
  MODE("sparse") for (int round = 0; round < 2; round++) {
    for (int i = 0; i < 3000; i++) launch("common", 1);
    printf("timing %d\n", kinds[KERNEL]), launch("rare", 10);
  }
  MODE("driver") {
    void* config[7] = {[4] = &other_stream};
    DRIVER_CALL(CU_GET_CONTEXT, (NULL), );
    DRIVER_CALL(CU_ALLOC, (NULL, (void*)1000), );
    DRIVER_CALL(LAUNCH_KERNEL, ([5] = &stream), emit_kernel("triton", 0, now(), 20));
    DRIVER_CALL(LAUNCH_EX, (config), emit_kernel("cublas", 0, now(), 30));
    DRIVER_CALL(CU_OWN_COPY, ([2] = (void*)500), );
    DRIVER_CALL(CU_FILL, ([2] = (void*)25, &other_stream), );
    DRIVER_CALL(CU_EVENT_RECORD, ((void*)0xe0, &stream), );
    DRIVER_CALL(CU_STREAM_SYNC, (NULL), );
  }
  MODE("graph") {
    for (int i = 0; i < 4; i++) NVTX(1, 9, "stage"), notify_node(NODE_CREATED, diamond + i, NULL), NVTX(1, 11);
    void *exec = clones, *instantiate[] = {&exec, diamond}, *disable[] = {exec, diamond + 1, 0};
    CALL(INSTANTIATE, instantiate, 0, for (int i = 0; i < 4; i++)
      clones[i] = diamond[i], clones[i].id = 99 - i, notify_node(NODE_CLONED, clones + i, diamond + i));
    launch_diamond();
    CALL(ENABLE_NODE, disable, 0, clones[1].is_disabled = 1);
    launch_diamond();
  }
  MODE("paused") {
    CALL(PROFILER_START, NULL, 0, );
    launch("wanted", 10), transfer(COPY, 1);
    CALL(PROFILER_STOP, NULL, 0, );
    launch("late", 10), transfer(COPY, 2);
  }
  MODE("fork") {
    if (!fork()) exit(0);
    wait(NULL), launch("after", 10);
  }
  MODE("dropped") {
    CALL(LAUNCH_KERNEL, (void*[8]){0}, 0, );
    pthread_mutex_lock(&mutex), dropped = 3, pthread_mutex_unlock(&mutex);
  }
  MODE("framework") {
    if (!dlopen("./framework.so", RTLD_NOW)) return fprintf(stderr, "%s\n", dlerror()), 1;
    launch("after", 10);
  }
  MODE("threaded") return environ == variables || !getenv("NVTX_INJECTION64_PATH") || variables[count] != NULL;
  // An empty graph and a dropped record. The second flush after them begins when the first has been published.
  MODE("no-record") {
    CALL(LAUNCH_GRAPH, (void*[2]){clones}, 0, );
    CALL(LAUNCH_KERNEL, (void*[8]){0}, 0, );
    launch("after", 10);
    for (int before = flushes; flushes < before + 2;) usleep(1000);
    raise(SIGKILL);
  }
  MODE("second-client") cuptiActivityFlushAll(0), cuptiActivityRegisterCallbacks(lend, discard), launch("taken", 10);
  MODE("persistent") {
    launch("endless", 0), cuptiActivityFlushAll(1), stream = other_stream;
    for (int i = 0; i < 40000; i++) launch("brief", 1);
  }
  MODE("unfinished") launch("endless", 0);
  // A finished kernel shares the buffer of one that ends unseen, while another thread's kernels may go on.
  if (!strncmp(mode, "stuck", 5)) {
    cuptiActivityFlushAll(0), launch("before", 10), launch("endless", 0), launch("behind", 0);
    stream = other_stream;
    for (pthread_t thread; access("end", F_OK); usleep(20000))
      MODE("stuck-beside") pthread_create(&thread, NULL, launch_backward, NULL), pthread_join(thread, NULL);
    stream = 13, launch("after", 10);
  }
  // As in cudaFree, a lock is held until the long kernel has ended, and flushes wait for it.
  MODE("locked") {
    launch("long", 0);
    for (int before = flushes; flushes < before + 2;) usleep(1000);
    pthread_mutex_lock(&mutex);
    while (access("end", F_OK)) usleep(2000);
    Buffer* buffer = buffers + buffer_count - 1;
    char* last = buffer->bytes + buffer->used - RECORD_BYTES;
    AT(uint64_t, last, 16) = now() - 1000, AT(uint64_t, last, 24) = now(), buffer->is_running = 0;
    pthread_mutex_unlock(&mutex);
  }
  MODE("hang") {
    cuptiActivityFlushAll(0), launch("endless", 0);
    printf("%d\n", getpid()), fflush(stdout), pause();
  }
  return 0;
}

#endif
