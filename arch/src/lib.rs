//! The counter, timer and fence instructions of x86_64, RISC-V and aarch64.
#![no_std]
