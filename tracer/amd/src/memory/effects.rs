//! What each HIP function allocates or frees.

use rocprof_records::Resource;

use crate::hip::Size;

#[derive(Clone, Copy)]
pub enum Effect {
    /// The argument at word `result` points to where the new handle goes.
    Acquire { resource: Resource, result: usize, size: Size },
    /// The first argument is the handle.
    Release(Family),
    /// Everything on the current device goes.
    Reset,
}

/// Handles that one function can free. An address is only unique within its family.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Family {
    Pointer,
    Object(Resource),
}

impl Family {
    pub fn of(resource: Resource) -> Self {
        let pointers = [Resource::DEVICE_MEMORY, Resource::MANAGED_MEMORY, Resource::HOST_MEMORY];
        if pointers.contains(&resource) { Self::Pointer } else { Self::Object(resource) }
    }
}

impl Effect {
    pub fn of(function: &str) -> Option<Self> {
        let memory = |resource, size| Self::Acquire { resource, result: 0, size };
        let object = |resource| memory(resource, Size::Bytes(&[]));
        Some(match function {
            "hipMalloc" | "hipExtMallocWithFlags" | "hipMallocAsync" | "hipMallocFromPoolAsync" | "hipMemCreate" => {
                memory(Resource::DEVICE_MEMORY, Size::Bytes(&[2]))
            }
            "hipMallocPitch" | "hipMemAllocPitch" => memory(Resource::DEVICE_MEMORY, Size::Bytes(&[4, 5])),
            "hipMalloc3D" => memory(Resource::DEVICE_MEMORY, Size::Bytes(&[5, 6, 7])),
            "hipMallocManaged" => memory(Resource::MANAGED_MEMORY, Size::Bytes(&[2])),
            "hipHostMalloc" | "hipHostAlloc" | "hipMallocHost" | "hipMemAllocHost" | "hipExtHostAlloc" => {
                memory(Resource::HOST_MEMORY, Size::Bytes(&[2]))
            }
            "hipFree" | "hipFreeAsync" | "hipHostFree" | "hipFreeHost" | "hipMemRelease" => {
                Self::Release(Family::Pointer)
            }

            "hipMallocArray" => memory(Resource::ARRAY, Size::Elements(&[6, 7])),
            "hipMalloc3DArray" | "hipMallocMipmappedArray" => memory(Resource::ARRAY, Size::Elements(&[6, 7, 8])),
            "hipArrayCreate" => memory(Resource::ARRAY, Size::Descriptor(2)),
            "hipArray3DCreate" | "hipMipmappedArrayCreate" => memory(Resource::ARRAY, Size::Descriptor(3)),
            "hipFreeArray" | "hipArrayDestroy" | "hipFreeMipmappedArray" | "hipMipmappedArrayDestroy" => {
                Self::Release(Family::Object(Resource::ARRAY))
            }

            "hipStreamCreate"
            | "hipStreamCreateWithFlags"
            | "hipStreamCreateWithPriority"
            | "hipExtStreamCreateWithCUMask" => object(Resource::STREAM),
            "hipStreamDestroy" => Self::Release(Family::Object(Resource::STREAM)),
            "hipEventCreate" | "hipEventCreateWithFlags" | "hipIpcOpenEventHandle" => object(Resource::EVENT),
            "hipEventDestroy" => Self::Release(Family::Object(Resource::EVENT)),
            "hipGraphCreate" | "hipGraphClone" => object(Resource::GRAPH),
            "hipStreamEndCapture" => Self::Acquire { resource: Resource::GRAPH, result: 1, size: Size::Bytes(&[]) },
            "hipGraphDestroy" => Self::Release(Family::Object(Resource::GRAPH)),
            "hipGraphInstantiate" | "hipGraphInstantiateWithFlags" | "hipGraphInstantiateWithParams" => {
                object(Resource::GRAPH_EXEC)
            }
            "hipGraphExecDestroy" => Self::Release(Family::Object(Resource::GRAPH_EXEC)),
            "hipDeviceReset" => Self::Reset,
            _ => return None,
        })
    }
}
