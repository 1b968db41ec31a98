//! Every output format and every command on captures, fed with made-up streams.

mod analysis;
mod captures;
mod external;
mod files;
mod fleet;
mod hostile_names;
mod page;
mod releases;
mod rocpd;
mod sampling;
mod sqlite;
mod support;
mod tables;
mod timelines;
