//! Read performance counters from inside a hot loop, without a system call.
#![deny(unsafe_code)]

pub mod event;
