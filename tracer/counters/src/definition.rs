#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    Hardware { block: String, event: u32 },
    Derived { formula: String, dialect: Dialect },
}

/// The two tools write formulas with one grammar, and differ in what a plain name and a division by zero mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// rocprofv2's: a name is a sum over all units, and a division by zero makes the whole metric 0.
    Xml,
    /// rocprofv3's: a name has a value for each unit, and a division by zero gives 0.
    Yaml,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub meaning: Meaning,
    pub description: Option<String>,
    /// Where it was defined, for messages.
    pub place: String,
}
