//! The HIP calls that make, change and launch graphs. Numbers are words of their [arguments](crate::hip::Arguments).

#[derive(Clone, Copy, Debug)]
pub enum GraphCall {
    LaunchExecutable,
    BeginCapture,
    EndCapture,
    /// Stream work, which becomes a node if the stream is capturing.
    Enqueue(Copied),
    Add(Copied),
    AddChild,
    ChangeCopy(Copied),
    Clone,
    DestroyNode,
    DestroyGraph,
    Instantiate,
    DestroyExecutable,
    Update,
    UpdateChild,
    UpdateKernel,
    UpdateFill,
    UpdateCopy(Copied),
    /// Its parameters are a `hipGraphNodeParams`.
    UpdateNode,
    SetEnabled,
}

/// Where a call says what it copies.
#[derive(Clone, Copy, Debug)]
pub enum Copied {
    /// Nothing, or in a form that we do not read.
    Unknown,
    Bytes {
        pointers: &'static [usize],
        count: usize,
    },
    /// A pointer to a `hipMemcpy3DParms`.
    Volume(usize),
}

impl GraphCall {
    /// What the HIP function of this name means for graphs, if anything.
    pub fn named(name: &str) -> Option<Self> {
        use Copied::{Unknown, Volume};
        let bytes = |pointers, count| Copied::Bytes { pointers, count };
        Some(match name.strip_prefix("hip")? {
            "GraphLaunch" => Self::LaunchExecutable,
            "StreamBeginCapture" | "StreamBeginCaptureToGraph" => Self::BeginCapture,
            "StreamEndCapture" => Self::EndCapture,

            "MemcpyAsync" | "MemcpyDtoDAsync" | "MemcpyDtoHAsync" | "MemcpyHtoDAsync" => {
                Self::Enqueue(bytes(&[0, 1], 2))
            }
            "MemcpyFromSymbolAsync" => Self::Enqueue(bytes(&[0], 2)),
            "MemcpyToSymbolAsync" => Self::Enqueue(bytes(&[1], 2)),
            "Memcpy3DAsync" => Self::Enqueue(Volume(0)),
            "Memcpy2DAsync" | "MallocAsync" | "FreeAsync" => Self::Enqueue(Unknown),
            other if other.contains("Launch") || other.starts_with("Memset") && other.ends_with("Async") => {
                Self::Enqueue(Unknown)
            }

            "GraphAddChildGraphNode" => Self::AddChild,
            "GraphAddMemcpyNode" => Self::Add(Volume(6)),
            "GraphAddMemcpyNode1D" => Self::Add(bytes(&[6, 7], 8)),
            "GraphAddMemcpyNodeFromSymbol" => Self::Add(bytes(&[6], 8)),
            "GraphAddMemcpyNodeToSymbol" => Self::Add(bytes(&[7], 8)),
            other if other.trim_start_matches("Drv").starts_with("GraphAdd") && other.ends_with("Node") => {
                Self::Add(Unknown)
            }
            "GraphMemcpyNodeSetParams" => Self::ChangeCopy(Volume(1)),
            "GraphMemcpyNodeSetParams1D" => Self::ChangeCopy(bytes(&[1, 2], 3)),
            "GraphMemcpyNodeSetParamsFromSymbol" => Self::ChangeCopy(bytes(&[1], 3)),
            "GraphMemcpyNodeSetParamsToSymbol" => Self::ChangeCopy(bytes(&[2], 3)),
            "DrvGraphMemcpyNodeSetParams" | "GraphNodeSetParams" => Self::ChangeCopy(Unknown),
            "GraphClone" => Self::Clone,
            "GraphDestroyNode" => Self::DestroyNode,
            "GraphDestroy" => Self::DestroyGraph,

            "GraphInstantiate" | "GraphInstantiateWithFlags" | "GraphInstantiateWithParams" => Self::Instantiate,
            "GraphExecDestroy" => Self::DestroyExecutable,
            "GraphExecUpdate" => Self::Update,
            "GraphExecChildGraphNodeSetParams" => Self::UpdateChild,
            "GraphExecKernelNodeSetParams" => Self::UpdateKernel,
            "GraphExecMemsetNodeSetParams" | "DrvGraphExecMemsetNodeSetParams" => Self::UpdateFill,
            "GraphExecMemcpyNodeSetParams" => Self::UpdateCopy(Volume(2)),
            "GraphExecMemcpyNodeSetParams1D" => Self::UpdateCopy(bytes(&[2, 3], 4)),
            "GraphExecMemcpyNodeSetParamsFromSymbol" => Self::UpdateCopy(bytes(&[2], 4)),
            "GraphExecMemcpyNodeSetParamsToSymbol" => Self::UpdateCopy(bytes(&[3], 4)),
            "DrvGraphExecMemcpyNodeSetParams" => Self::UpdateCopy(Unknown),
            "GraphExecNodeSetParams" => Self::UpdateNode,
            "GraphNodeSetEnabled" => Self::SetEnabled,
            _ => return None,
        })
    }
}
