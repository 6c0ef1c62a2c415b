//! Cross builds and the QEMU lanes.
fn main() {}
