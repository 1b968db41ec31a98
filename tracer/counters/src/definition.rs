#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    Hardware {
        block: String,
        event: u32,
    },
    Derived {
        formula: String,
    },
    /// Known, so that it can be refused by name.
    NeedsAccumulate,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub meaning: Meaning,
    pub description: Option<String>,
    /// Where it was defined, for messages.
    pub place: String,
}
