// What the mock of a newer runtime offers to `raw_hsa`.
#pragma once
#include <hsa/hsa.h>

// `hsa_amd_queue_create_desc_t`.
struct QueueRequest {
  uint16_t version, flags;
  uint8_t engine, reserved[3];
  uint32_t bytes, priority;
  void (*callback)(hsa_status_t, hsa_queue_t*, void*);
  void* data;
  hsa_queue_t* queue;
  uint8_t rest[56];
};

enum { kDoorbellAddress = 1, kMetadataRing = 8 };
enum { kVendorDispatch = 3, kVendorUnknown = 200 };

struct NewerRuntime {
  hsa_status_t (*create_queues)(hsa_agent_t, QueueRequest*, uint32_t);
  hsa_status_t (*queue_info)(hsa_queue_t*, int, void*);
  void (*report_error)();
};
