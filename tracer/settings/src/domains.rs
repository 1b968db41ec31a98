//! What can be traced. Flags, variables, defaults and every output take their lists from this one table, so a new
//! domain needs a row here and its hooks.

use rocprof_records::{Api, Traced};

/// What a domain's rows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rows {
    Kernels,
    Calls(Api),
    /// Kernels, copies, fills and barriers, as an API presents them.
    Operations(Api),
    Markers,
    /// Each collective, beside each kernel that carries it out.
    Collectives,
    /// It has none: an analysis writes its files.
    None,
}

#[derive(Debug)]
pub struct Domain {
    pub traced: Traced,
    /// What is traced along with it.
    pub implies: Traced,
    pub rows: Rows,
    /// Its flag, then that flag's aliases. Without any, it comes with the calls of its API.
    pub flags: &'static [&'static str],
    pub help: &'static str,
    /// The variable that turns it on, after `ROCPROFILER_`.
    pub variable: &'static str,
    pub is_in_sys_trace: bool,
    /// What outputs call it. The first word names its API.
    pub label: &'static str,
    /// The kinds in the names of its file and of its statistics file.
    pub files: [&'static str; 2],
}

/// Kernels come first.
#[rustfmt::skip]
pub static DOMAINS: [Domain; 16] = [
    Domain {
        traced: Traced::KERNELS, implies: Traced::NONE, rows: Rows::Kernels, is_in_sys_trace: false,
        flags: &["kernel-trace"], variable: "KERNEL_TRACE", label: "KERNELS", files: ["results", "stats"],
        help: "Kernel dispatches; the default, unless calls or markers are traced",
    },
    Domain {
        traced: Traced::HIP_API, implies: Traced::NONE, rows: Rows::Calls(Api::HIP), is_in_sys_trace: true,
        flags: &["hip-api"], variable: "HIP_API_TRACE", label: "HIP_API", files: ["hip_api_trace", "hip_stats"],
        help: "HIP calls",
    },
    Domain {
        traced: Traced::HSA_API, implies: Traced::NONE, rows: Rows::Calls(Api::HSA), is_in_sys_trace: true,
        flags: &["hsa-api"], variable: "HSA_API_TRACE", label: "HSA_API", files: ["hsa_api_trace", "hsa_stats"],
        help: "HSA calls",
    },
    Domain {
        traced: Traced::CUDA_API, implies: Traced::NONE, rows: Rows::Calls(Api::CUDA), is_in_sys_trace: true,
        flags: &["cuda-api"], variable: "CUDA_API_TRACE", label: "CUDA_API", files: ["cuda_api_trace", "cuda_stats"],
        help: "CUDA runtime calls, and the kernels and copies that they cause",
    },
    Domain {
        traced: Traced::HIP_ACTIVITY, implies: Traced::HIP_API, rows: Rows::Operations(Api::HIP),
        is_in_sys_trace: true, flags: &["hip-trace", "hip-activity"], variable: "HIP_ACTIVITY_TRACE",
        label: "HIP_OPS", files: ["hcc_ops_trace", "copy_stats"],
        help: "HIP calls, and the kernels and copies that they cause",
    },
    // HIP's copies are made of HSA's, so one table of statistics for both would count them twice.
    Domain {
        traced: Traced::HSA_ACTIVITY, implies: Traced::HSA_API, rows: Rows::Operations(Api::HSA),
        is_in_sys_trace: false, flags: &["hsa-trace", "hsa-activity"], variable: "HSA_ACTIVITY_TRACE",
        label: "HSA_OPS", files: ["async_copy_trace", "async_copy_stats"],
        help: "HSA calls and copies",
    },
    Domain {
        traced: Traced::NONE, implies: Traced::NONE, rows: Rows::Operations(Api::CUDA), is_in_sys_trace: false,
        flags: &[], variable: "", label: "CUDA_OPS", files: ["cuda_ops_trace", "copy_stats"], help: "",
    },
    Domain {
        traced: Traced::MARKERS, implies: Traced::NONE, rows: Rows::Markers, is_in_sys_trace: true,
        flags: &["roctx-trace", "marker-trace"], variable: "ROCTX_TRACE", label: "ROCTX", files: ["roctx_trace", ""],
        help: "ROCTx and NVTX markers and ranges",
    },
    Domain {
        traced: Traced::RCCL_API, implies: Traced::KERNELS, rows: Rows::Calls(Api::RCCL), is_in_sys_trace: false,
        flags: &["rccl-trace", "nccl-trace"], variable: "RCCL_API_TRACE", label: "RCCL_API",
        files: ["rccl_api_trace", "rccl_stats"], help: "Kernels, and RCCL's or NCCL's calls with their collectives",
    },
    Domain {
        traced: Traced::RCCL_API, implies: Traced::NONE, rows: Rows::Collectives, is_in_sys_trace: false,
        flags: &[], variable: "", label: "COLLECTIVES", files: ["collectives", ""], help: "",
    },
    Domain {
        traced: Traced::OMPT, implies: Traced::KERNELS, rows: Rows::Calls(Api::OMPT), is_in_sys_trace: false,
        flags: &["ompt-trace"], variable: "OMPT_TRACE", label: "OMPT", files: ["ompt_trace", "ompt_stats"],
        help: "Kernels, and OpenMP's target regions and transfers with their source lines",
    },
    Domain {
        traced: Traced::CALL_ARGUMENTS, implies: Traced::NONE, rows: Rows::None, is_in_sys_trace: false,
        flags: &["call-arguments"], variable: "CALL_ARGUMENTS", label: "", files: ["", ""],
        help: "The arguments and results of the HIP and HSA calls that are traced",
    },
    Domain {
        traced: Traced::GRAPHS, implies: Traced::KERNELS, rows: Rows::None, is_in_sys_trace: false,
        flags: &["graph-trace"], variable: "GRAPH_TRACE", label: "", files: ["", ""],
        help: "Kernels, with each graph's nodes, edges and critical path",
    },
    Domain {
        traced: Traced::MEMORY, implies: Traced::KERNELS, rows: Rows::None, is_in_sys_trace: false,
        flags: &["memory-trace"], variable: "MEMORY_TRACE", label: "", files: ["", ""],
        help: "Kernels, device allocations, and what was never freed",
    },
    // Its rows are among those of the runtime's calls.
    Domain {
        traced: Traced::CUDA_DRIVER_API, implies: Traced::CUDA_API, rows: Rows::None, is_in_sys_trace: false,
        flags: &["cuda-driver-api"], variable: "CUDA_DRIVER_API_TRACE", label: "", files: ["", ""],
        help: "--cuda-api, and launches, copies, allocations and waits that go straight to the driver",
    },
    Domain {
        traced: Traced::STACKS, rows: Rows::None, is_in_sys_trace: false,
        implies: Traced(Traced::KERNELS.0 | Traced::HIP_API.0 | Traced::HIP_ACTIVITY.0 | Traced::CUDA_API.0
            | Traced::CUDA_DRIVER_API.0),
        flags: &["launch-stacks"], variable: "LAUNCH_STACKS", label: "", files: ["", ""],
        help: "Kernels and calls, with the native and Python stack of each launch, copy, allocation and wait",
    },
];

impl Domain {
    /// The domain with such rows, and its place in [`DOMAINS`]. `None` for the API of a later release.
    #[inline]
    pub fn with(rows: Rows) -> Option<(usize, &'static Self)> {
        DOMAINS.iter().enumerate().find(|(_, domain)| domain.rows == rows)
    }

    /// The flags of the domains that `is_chosen` accepts.
    pub fn all(is_chosen: impl Fn(&Self) -> bool) -> Traced {
        DOMAINS.iter().fold(Traced::NONE, |all, domain| all.with(domain.traced, is_chosen(domain)))
    }

    /// Whether any calls are among what is `traced`.
    pub fn has_calls(traced: Traced) -> bool {
        traced.has(Self::all(|domain| matches!(domain.rows, Rows::Calls(_))))
    }

    /// Whether any of those come with their arguments.
    pub fn has_any_arguments(traced: Traced) -> bool {
        DOMAINS.iter().any(|domain| traced.has(domain.traced) && domain.has_arguments(traced))
    }

    /// Whether its calls come with their arguments.
    pub fn has_arguments(&self, traced: Traced) -> bool {
        match self.rows {
            Rows::Calls(Api::HIP | Api::HSA) => traced.has(Traced::CALL_ARGUMENTS),
            rows => matches!(rows, Rows::Calls(Api::RCCL | Api::OMPT)),
        }
    }

    pub fn api_name(&self) -> &'static str {
        self.label.split('_').next().unwrap_or_default()
    }
}

/// Whether this function of HIP or CUDA only looks at the runtime's state, or keeps a launch's sizes. PyTorch makes a
/// dozen such calls for each kernel, and tracing one takes many times as long as the call.
pub fn is_query(function: &str) -> bool {
    #[rustfmt::skip]
    const QUERIES: [&str; 9] = [
        "GetDevice", "GetLastError", "PeekAtLastError", "GetErrorName", "GetErrorString", "StreamIsCapturing",
        "StreamGetCaptureInfo", "PushCallConfiguration", "PopCallConfiguration",
    ];
    let stem = function.trim_start_matches('_').trim_start_matches("hip").trim_start_matches("cuda");
    QUERIES.contains(&stem.split('_').next().unwrap_or(stem))
}
