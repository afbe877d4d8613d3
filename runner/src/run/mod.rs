//! Drives campaigns: plan, build, submit, watch, and the loops over that.

pub mod bisect;
pub mod check;
pub mod checkup;
pub mod drive;
pub mod extend;
pub mod images;
pub mod import;
mod inputs;
pub mod merge;
pub mod nights;
mod queue;
pub mod setup;
mod source;
pub mod status;
pub mod sweep;
pub mod tune;

pub use source::Source;
