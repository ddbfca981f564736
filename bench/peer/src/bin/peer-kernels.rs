//! The command line of kernels.cu.

use anyhow::{ensure, Result};
use clap::{value_parser, Parser};
// These hold the native libraries that kernels.cu calls.
use {blst as _, sppark as _};

extern "C" {
    fn time_msm(log_size: u32, ms: *mut f64, repeat: usize) -> bool;
    fn time_ntt(log_size: u32, natural_output: bool, ms: *mut f64, repeat: usize) -> bool;
}

/// Times sppark's G1 MSM and NTT on data that is already on the device. Prints JSON lines.
#[derive(Parser)]
struct Options {
    /// Base-2 logarithms of the sizes
    #[arg(default_values_t = [20, 24, 27], value_parser = value_parser!(u32).range(10..=28))]
    log_sizes: Vec<u32>,
    /// Timed runs, after one to warm up
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    repeat: u16,
}

fn main() -> Result<()> {
    let options = Options::parse();
    for log_size in options.log_sizes {
        for kernel in ["ntt_bit_reversed", "ntt_natural", "msm_g1"] {
            let mut ms = vec![0.0; options.repeat.into()];
            // SAFETY: both functions write exactly `ms.len()` values.
            let done = unsafe {
                match kernel {
                    "msm_g1" => time_msm(log_size, ms.as_mut_ptr(), ms.len()),
                    _ => time_ntt(log_size, kernel == "ntt_natural", ms.as_mut_ptr(), ms.len()),
                }
            };
            ensure!(done, "{kernel} failed at 2^{log_size}");
            ms.sort_by(f64::total_cmp);
            let median = ms[ms.len() / 2];
            println!(
                r#"{{"peer":"sppark","kernel":"{kernel}","log_size":{log_size},"median_ms":{median:.3},"ms":{ms:.3?}}}"#
            );
        }
    }
    Ok(())
}
