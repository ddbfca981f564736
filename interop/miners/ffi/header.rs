//! Writes filecoin-ffi's C header to the path given. The crate's own way is a unit test, which
//! would compile all of it a second time.

extern crate filcrypto;

fn main() -> std::io::Result<()> {
    let path = std::env::args_os().nth(1).expect("usage: header FILE");
    safer_ffi::headers::builder().to_file(&path)?.generate()
}
