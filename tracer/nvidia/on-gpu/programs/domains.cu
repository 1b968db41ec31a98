// Ranges of two NVTX domains that overlap without nesting, each with a payload.
#include <nvtx3/nvToolsExt.h>
__global__ void work() {}
int main() {
  nvtxDomainHandle_t io = nvtxDomainCreateA("io");
  nvtxEventAttributes_t read = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE}, solve = read;
  read.messageType = solve.messageType = NVTX_MESSAGE_TYPE_ASCII;
  read.message.ascii = "read", read.payloadType = NVTX_PAYLOAD_TYPE_INT32, read.payload.iValue = -42;
  solve.message.ascii = "solve", solve.payloadType = NVTX_PAYLOAD_TYPE_DOUBLE, solve.payload.dValue = 0.25;
  nvtxDomainRangePushEx(io, &read), work<<<1, 1>>>();
  nvtxRangePushEx(&solve), nvtxDomainRangePop(io), work<<<1, 1>>>();
  nvtxRangePop(), work<<<1, 1>>>();
  return cudaDeviceSynchronize();
}
