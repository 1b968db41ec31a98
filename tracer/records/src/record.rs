//! The number of each kind of record. 11, 21 and 44 belong to captures of version 1.

use crate::*;

/// Declares every kind of record: its number, its fixed part and whether bytes follow it.
macro_rules! records {
    (plain { $($plain_kind:literal => $plain:ident,)* } tailed { $($tailed_kind:literal => $tailed:ident,)* }) => {
        /// A decoded record. Each fixed part's description says what its trailing bytes hold.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Record<'a> {
            $($plain($plain),)*
            $($tailed($tailed, &'a [u8]),)*
        }

        $(impl Body for $plain { const KIND: u16 = $plain_kind; })*
        $(impl Body for $tailed { const KIND: u16 = $tailed_kind; })*

        impl<'a> Frame<'a> {
            /// The record in this frame, or `None` for a kind from a newer release.
            #[inline]
            pub fn decode(self) -> Option<Record<'a>> {
                match self.header().kind() {
                    $($plain_kind => Some(Record::$plain(self.body())),)*
                    $($tailed_kind => Some(Record::$tailed(self.body(), self.tail())),)*
                    _ => None,
                }
            }
        }
    };
}

records! {
    plain {
        2 => End,
        5 => Runtime,
        6 => Gpu,
        7 => Queue,
        10 => Kernel,
        12 => Completed,
        15 => Submitted,
        19 => KernelCode,
        20 => ApiCall,
        24 => Communicator,
        25 => Collective,
        26 => BatchEnd,
        32 => Acquired,
        33 => Released,
        39 => Allocation,
        40 => Graph,
        42 => GraphLaunch,
        43 => GraphLaunchEnd,
        50 => Launches,
    }
    tailed {
        1 => Process,
        3 => Text,
        4 => Warning,
        8 => Agent,
        9 => System,
        13 => CounterLayout,
        14 => CounterValues,
        18 => CodeObject,
        22 => Marker,
        23 => CallArguments,
        30 => Module,
        31 => CallStack,
        34 => FrameName,
        41 => GraphNode,
    }
}

impl Frame<'_> {
    #[inline]
    pub fn is_dispatch(self) -> bool {
        self.header().kind() == Submitted::KIND && self.body::<u64>() < FIRST_REPORTED_ID
    }

    /// Whether later records may depend on this one.
    #[inline]
    pub fn is_definition(self) -> bool {
        matches!(
            self.header().kind(),
            Process::KIND
                | System::KIND
                | Text::KIND
                | Warning::KIND
                | Runtime::KIND
                | Gpu::KIND
                | Agent::KIND
                | Kernel::KIND
                | CodeObject::KIND
                | KernelCode::KIND
                | CounterLayout::KIND
                | Module::KIND
                | CallStack::KIND
                | FrameName::KIND
                | Communicator::KIND
                | Graph::KIND
                | GraphNode::KIND
        )
    }
}
