fn main() {
    sppark::build::ccmd()
        .define("FEATURE_BLS12_381", None)
        .define("__ADX__", None)
        .file("src/kernels.cu")
        .compile("peer_kernels");
    println!("cargo:rerun-if-changed=src/kernels.cu");
}
