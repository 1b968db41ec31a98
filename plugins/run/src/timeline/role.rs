//! What a function of HIP, CUDA, RCCL or NCCL does, as far as time is concerned.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Launches a kernel, or fills memory.
    Launch,
    GraphLaunch,
    /// A copy that may return before it is done.
    AsyncCopy,
    Copy,
    /// Waits for its event, or else its stream, or else the device.
    Synchronize,
    /// Asks whether its event or stream is done. A run of these is a wait.
    Query,
    RecordEvent,
    /// Makes its stream wait for its event.
    WaitEvent,
    /// Makes its stream wait for a function of the program's.
    HostFunction,
    Allocate,
    /// Gives memory back, once the device is idle.
    Free,
    /// Gives memory back in the order of a stream.
    AsyncFree,
    /// Makes or destroys a stream, an event or a context.
    Create,
    LoadCode,
    /// Makes or destroys a communicator.
    Connect,
    /// Reads or sets a value on the host.
    Bookkeeping,
    Other,
}

impl Role {
    pub fn of(function: &str) -> Self {
        let stem = function.trim_start_matches('_').trim_start_matches(|letter: char| letter.is_ascii_lowercase());
        let has = |words: &[&str]| words.iter().any(|word| stem.contains(word));
        match stem {
            _ if function.starts_with("nccl") && !has(&["Mem"]) => match stem {
                _ if has(&["Comm", "UniqueId"]) => Self::Connect,
                _ if has(&["GroupStart", "Simulate", "RedOp"]) => Self::Bookkeeping,
                _ => Self::Launch,
            },
            _ if has(&["GraphLaunch"]) => Self::GraphLaunch,
            _ if has(&["ModuleLoad", "LibraryLoad", "FuncLoad", "GraphInstantiate", "GraphUpload"]) => Self::LoadCode,
            _ if stem.starts_with("Link") || has(&["RegisterFatBinary"]) => Self::LoadCode,
            // The functions that build a graph have the names of those that do the work.
            _ if has(&["Graph"]) => Self::Other,
            _ if has(&["HostFunc", "AddCallback"]) => Self::HostFunction,
            _ if has(&["Launch", "Memset", "Prefetch"]) => Self::Launch,
            _ if has(&["Memcpy"]) && has(&["Async"]) => Self::AsyncCopy,
            _ if has(&["Memcpy"]) => Self::Copy,
            _ if has(&["Synchronize"]) => Self::Synchronize,
            _ if has(&["EventQuery", "StreamQuery"]) => Self::Query,
            _ if has(&["EventRecord"]) => Self::RecordEvent,
            _ if has(&["StreamWaitEvent"]) => Self::WaitEvent,
            _ if has(&["Get", "Peek", "CallConfiguration", "IsCapturing", "SetDevice", "Current"]) => Self::Bookkeeping,
            _ if has(&["Malloc", "Alloc", "HostRegister", "MemCreate", "MemMap"]) => Self::Allocate,
            _ if has(&["FreeAsync"]) => Self::AsyncFree,
            _ if has(&["Free", "HostUnregister", "MemRelease", "MemUnmap"]) => Self::Free,
            _ if has(&["Create", "Destroy"]) => Self::Create,
            _ => Self::Other,
        }
    }

    /// Whether it gives a GPU work.
    pub fn submits(self) -> bool {
        matches!(self, Self::Launch | Self::GraphLaunch | Self::AsyncCopy | Self::Copy)
    }
}

#[cfg(test)]
mod tests {
    use super::Role;

    #[test]
    fn functions_of_all_three_apis_have_their_roles() {
        for (role, functions) in [
            (Role::Launch, "hipExtModuleLaunchKernel cudaLaunchKernel_ptsz cuLaunchKernelEx cuMemsetD8Async"),
            (Role::GraphLaunch, "hipGraphLaunch cudaGraphLaunch cuGraphLaunch"),
            (Role::AsyncCopy, "hipMemcpy2DAsync cuMemcpyHtoDAsync_v2"),
            (Role::Copy, "hipMemcpyWithStream cudaMemcpyToSymbol"),
            (Role::Synchronize, "hipDeviceSynchronize cudaEventSynchronize cuCtxSynchronize"),
            (Role::HostFunction, "hipLaunchHostFunc cudaStreamAddCallback"),
            (Role::Allocate, "hipHostMalloc cudaHostAlloc cuMemAlloc_v2 cudaMallocAsync"),
            (Role::Free, "hipHostFree cudaFreeHost cuMemFree_v2"),
            (Role::LoadCode, "hipModuleLoadData cuLibraryLoadData cudaGraphInstantiateWithFlags"),
            (Role::Bookkeeping, "__hipPushCallConfiguration cudaGetLastError cuMemGetAllocationGranularity"),
            (Role::Other, "hipGraphAddMemcpyNode cudaGraphAddMemAllocNode hipInit"),
        ] {
            functions.split(' ').for_each(|function| assert_eq!(Role::of(function), role, "{function}"));
        }
    }
}
