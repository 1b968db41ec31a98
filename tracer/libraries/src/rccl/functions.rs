//! The functions of `rccl.h` and `nccl.h` that are traced, and how to read their arguments.

use rocprof_recorder::Values;
use rocprof_records::Pattern;

/// What a function's caller passed, in order. A `ncclUniqueId` is passed apart from these.
pub type Words = [u64; 9];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Other,
    Exchange(Pattern),
    GroupStart,
    GroupEnd,
    /// Ends a group without launching it.
    GroupDiscard,
    /// These make a communicator: from an id, from a list of ids, one for each device, and from another.
    Init,
    InitScalable,
    InitAll,
    Derive,
    Destroy,
}

pub struct Function {
    pub name: &'static str,
    pub action: Action,
    /// Their names. A name alone says what type it has.
    parameters: &'static str,
}

const fn function(name: &'static str, action: Action, parameters: &'static str) -> Function {
    Function { name, action, parameters }
}

use Action::{Derive, Destroy, Exchange, GroupDiscard, GroupEnd, GroupStart, Init, InitAll, InitScalable, Other};

/// Those that take a `ncclUniqueId` come first. Those that only read a value are left out: watchdogs poll them.
#[rustfmt::skip]
pub const FUNCTIONS: [Function; 36] = [
    function("ncclCommInitRank", Init, "newcomm nranks rank"),
    function("ncclCommInitRankConfig", Init, "newcomm nranks rank config"),
    function("ncclCommInitRankScalable", InitScalable, "newcomm nranks rank nId commIds config"),
    function("ncclCommInitAll", InitAll, "newcomm ndev devlist"),
    function("ncclCommSplit", Derive, "comm color key newcomm config"),
    function("ncclCommShrink", Derive, "comm excludeRanksList excludeRanksCount newcomm config shrinkFlags"),
    function("ncclCommFinalize", Other, "comm"),
    function("ncclCommDestroy", Destroy, "comm"),
    function("ncclCommAbort", Destroy, "comm"),
    function("ncclGetUniqueId", Other, "uniqueId"),
    function("ncclGroupStart", GroupStart, ""),
    function("ncclGroupEnd", GroupEnd, ""),
    function("ncclGroupSimulateEnd", GroupDiscard, "simInfo"),
    function("ncclAllReduce", Exchange(Pattern::ALL_REDUCE), "sendbuff recvbuff count datatype op comm stream"),
    function("ncclAllReduceWithBias", Exchange(Pattern::ALL_REDUCE), "sendbuff recvbuff count datatype op comm stream acc"),
    function("ncclAllGather", Exchange(Pattern::ALL_GATHER), "sendbuff recvbuff count datatype comm stream"),
    function("ncclReduceScatter", Exchange(Pattern::REDUCE_SCATTER), "sendbuff recvbuff count datatype op comm stream"),
    function("ncclAllToAll", Exchange(Pattern::ALL_TO_ALL), "sendbuff recvbuff count datatype comm stream"),
    function("ncclAlltoAll", Exchange(Pattern::ALL_TO_ALL), "sendbuff recvbuff count datatype comm stream"),
    function("ncclAllToAllv", Exchange(Pattern::ALL_TO_ALL), "sendbuff sendcounts sdispls recvbuff recvcounts rdispls datatype comm stream"),
    function("ncclAlltoAllv", Exchange(Pattern::ALL_TO_ALL), "sendbuff sendcounts sdispls recvbuff recvcounts rdispls datatype comm stream"),
    function("ncclBroadcast", Exchange(Pattern::BROADCAST), "sendbuff recvbuff count datatype root comm stream"),
    function("ncclBcast", Exchange(Pattern::BROADCAST), "buff count datatype root comm stream"),
    function("ncclReduce", Exchange(Pattern::REDUCE), "sendbuff recvbuff count datatype op root comm stream"),
    function("ncclGather", Exchange(Pattern::GATHER), "sendbuff recvbuff count datatype root comm stream"),
    function("ncclScatter", Exchange(Pattern::SCATTER), "sendbuff recvbuff count datatype root comm stream"),
    function("ncclSend", Exchange(Pattern::SEND), "sendbuff count datatype peer comm stream"),
    function("ncclRecv", Exchange(Pattern::RECEIVE), "recvbuff count datatype peer comm stream"),
    function("ncclCommRegister", Other, "comm buff size handle"),
    function("ncclCommDeregister", Other, "comm handle"),
    function("ncclCommWindowRegister", Other, "comm buff size win winFlags"),
    function("ncclCommWindowDeregister", Other, "comm win"),
    function("ncclRedOpCreatePreMulSum", Other, "newop scalar datatype residence comm"),
    function("ncclRedOpDestroy", Other, "op comm"),
    function("ncclMemAlloc", Other, "ptr size"),
    function("ncclMemFree", Other, "ptr"),
];

/// The parameters that are an `int` or an enumeration without names here.
#[rustfmt::skip]
const INTEGERS: [&str; 12] = [
    "nranks", "rank", "nId", "ndev", "color", "key", "excludeRanksCount", "shrinkFlags", "root", "peer", "winFlags",
    "residence",
];
/// By `ncclDataType_t`, each with its bytes.
#[rustfmt::skip]
const DATA_TYPES: [(&str, u64); 12] = [
    ("ncclInt8", 1), ("ncclUint8", 1), ("ncclInt32", 4), ("ncclUint32", 4), ("ncclInt64", 8), ("ncclUint64", 8),
    ("ncclFloat16", 2), ("ncclFloat32", 4), ("ncclFloat64", 8), ("ncclBfloat16", 2), ("ncclFloat8e4m3", 1),
    ("ncclFloat8e5m2", 1),
];
const REDUCTIONS: [&str; 5] = ["ncclSum", "ncclProd", "ncclMax", "ncclMin", "ncclAvg"];
#[rustfmt::skip]
pub const RESULTS: [&str; 8] = [
    "ncclSuccess", "ncclUnhandledCudaError", "ncclSystemError", "ncclInternalError", "ncclInvalidArgument",
    "ncclInvalidUsage", "ncclRemoteError", "ncclInProgress",
];

impl Function {
    /// The argument of this name. An `int` has only its low half.
    pub fn argument(&self, words: &Words, name: &str) -> Option<u64> {
        self.parameters.split(' ').position(|parameter| parameter == name).map(|place| words[place])
    }

    /// The name and size of its elements. A type from a later release has no size.
    pub fn data_type(&self, words: &Words) -> (&'static str, u64) {
        let known = self.argument(words, "datatype").and_then(|it| DATA_TYPES.get(it as u32 as usize));
        known.copied().unwrap_or(("unknown", 0))
    }

    pub fn describe(&self, words: &Words, values: &mut Values<'_>) {
        for (name, &word) in self.parameters.split_terminator(' ').zip(words) {
            match name {
                "count" | "size" => values.unsigned(name, word),
                "datatype" => values.named(name, &DATA_TYPES.map(|(name, _)| name), word as i32),
                "op" => values.named(name, &REDUCTIONS, word as i32),
                _ if INTEGERS.contains(&name) => values.signed(name, word as i32),
                _ => values.address(name, word),
            };
        }
    }
}
