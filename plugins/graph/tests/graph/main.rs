//! The analysis and its outputs, from records whose answers are known.

mod brute_force;
mod by_hand;
mod doubts;
mod formats;
mod page;
mod trace;
