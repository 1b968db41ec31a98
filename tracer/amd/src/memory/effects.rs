//! What each HIP function allocates or frees.

use rocprof_records::Resource;

use crate::hip::Size;

#[derive(Clone, Copy)]
pub enum Effect {
    /// The argument at word `result` points to where the new handle goes.
    Acquire { resource: Resource, result: usize, size: Size },
    /// The first argument is a handle of this kind, where all pointers count as one.
    Release(Resource),
    /// Everything on the current device goes.
    Reset,
}

impl Effect {
    /// `function` is a name without `hip`.
    pub fn of(function: &str) -> Option<Self> {
        let memory = |resource, size| Self::Acquire { resource, result: 0, size };
        let object = |resource| memory(resource, Size::Bytes(&[]));
        Some(match function {
            "Malloc" | "ExtMallocWithFlags" | "MallocAsync" | "MallocFromPoolAsync" | "MemCreate" => {
                memory(Resource::DEVICE_MEMORY, Size::Bytes(&[2]))
            }
            "MallocPitch" | "MemAllocPitch" => memory(Resource::DEVICE_MEMORY, Size::Bytes(&[4, 5])),
            "Malloc3D" => memory(Resource::DEVICE_MEMORY, Size::Bytes(&[5, 6, 7])),
            "MallocManaged" => memory(Resource::MANAGED_MEMORY, Size::Bytes(&[2])),
            "HostMalloc" | "HostAlloc" | "MallocHost" | "MemAllocHost" | "ExtHostAlloc" => {
                memory(Resource::HOST_MEMORY, Size::Bytes(&[2]))
            }
            "Free" | "FreeAsync" | "HostFree" | "FreeHost" | "MemRelease" => Self::Release(Resource::DEVICE_MEMORY),

            "MallocArray" => memory(Resource::ARRAY, Size::Elements(&[6, 7])),
            "Malloc3DArray" | "MallocMipmappedArray" => memory(Resource::ARRAY, Size::Elements(&[6, 7, 8])),
            "ArrayCreate" => memory(Resource::ARRAY, Size::Descriptor(2)),
            "Array3DCreate" | "MipmappedArrayCreate" => memory(Resource::ARRAY, Size::Descriptor(3)),
            "FreeArray" | "ArrayDestroy" | "FreeMipmappedArray" | "MipmappedArrayDestroy" => {
                Self::Release(Resource::ARRAY)
            }

            "StreamCreate" | "StreamCreateWithFlags" | "StreamCreateWithPriority" | "ExtStreamCreateWithCUMask" => {
                object(Resource::STREAM)
            }
            "StreamDestroy" => Self::Release(Resource::STREAM),
            "EventCreate" | "EventCreateWithFlags" | "IpcOpenEventHandle" => object(Resource::EVENT),
            "EventDestroy" => Self::Release(Resource::EVENT),
            "GraphCreate" | "GraphClone" => object(Resource::GRAPH),
            "StreamEndCapture" => Self::Acquire { resource: Resource::GRAPH, result: 1, size: Size::Bytes(&[]) },
            "GraphDestroy" => Self::Release(Resource::GRAPH),
            "GraphInstantiate" | "GraphInstantiateWithFlags" | "GraphInstantiateWithParams" => {
                object(Resource::GRAPH_EXEC)
            }
            "GraphExecDestroy" => Self::Release(Resource::GRAPH_EXEC),
            "DeviceReset" => Self::Reset,
            _ => return None,
        })
    }
}
