fn main() {
    // Runtimes close their tools when they shut down, but our threads and exit handlers live on.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rustc-cdylib-link-arg=-Wl,--entry=rocprof_rs_collector");
    println!("cargo::rerun-if-changed=build.rs");
}
