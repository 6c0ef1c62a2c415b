//! Links libperf, where `cargo xtask` has built it.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(libperf)");
    println!("cargo::rerun-if-env-changed=PMCOUNT_LIBPERF_DIR");
    if let Ok(directory) = std::env::var("PMCOUNT_LIBPERF_DIR") {
        println!("cargo::rustc-link-search=native={directory}");
        println!("cargo::rustc-link-lib=static=perf");
        println!("cargo::rustc-cfg=libperf");
    }
}
