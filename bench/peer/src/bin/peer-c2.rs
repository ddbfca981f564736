//! Times supraseal-c2 on a real key and a synthetic PoRep witness. Synthesis is not included, and
//! the proofs do not verify: only their cost is real.

use std::{
    ffi::c_void,
    fs::File,
    mem,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    ptr, slice,
    time::Instant,
};

use anyhow::{anyhow, ensure, Context, Result};
use clap::Parser;
use rayon::prelude::*;
use supraseal_c2::{generate_groth16_proofs, Assignment, SRS};

/// A field element in Montgomery form.
type Fr = [u64; 4];

/// The share of a 32 GiB partition's aux variables that are not bits.
const FIELD_SHARE: f64 = 1_699_102.0 / 130_169_893.0;

extern "C" {
    fn cudaHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: u32) -> i32;
}

/// Times supraseal-c2 on a real key and a synthetic PoRep witness. Prints JSON lines.
#[derive(Parser)]
struct Options {
    /// A PoRep .params file
    params: PathBuf,
    #[arg(long, default_value_t = 10)]
    partitions: usize,
    /// Timed proofs, after a single partition to warm up
    #[arg(long, default_value_t = 1)]
    repeat: usize,
    /// Describe the witness and stop; needs no GPU
    #[arg(long)]
    dry_run: bool,
}

/// The lengths of a key's arrays IC, H, L, A and B.
fn array_lengths(path: &Path) -> Result<[usize; 5]> {
    let file = File::open(path)?;
    let (mut lengths, mut offset) = ([0; 5], 864);
    for length in &mut lengths {
        let mut bytes = [0; 4];
        file.read_exact_at(&mut bytes, offset)?;
        *length = u32::from_be_bytes(bytes) as usize;
        offset += 4 + 96 * *length as u64;
    }
    Ok(lengths)
}

fn split_mix(index: usize) -> u64 {
    let mut x = (index as u64)
        .wrapping_add(1)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

fn random_element(index: usize) -> Fr {
    let mut element = [0, 1, 2, 3].map(|limb| split_mix(4 * index + limb));
    element[3] >>= 2;
    element
}

/// A bitmap of `length` bits with exactly `ones` set. They come in runs, as in the real circuit,
/// where scattered bits would make the prover's branches harder to predict.
fn bitmap(length: usize, ones: usize) -> Vec<u64> {
    let mut placed = 0;
    let words = (0..length.div_ceil(64)).map(|word| {
        let end = length.min(64 * (word + 1));
        let room = end - 64 * word;
        let behind = placed * length < ones * end;
        let count = if behind { room.min(ones - placed) } else { 0 };
        placed += count;
        ((1u128 << count) - 1) as u64
    });
    words.collect()
}

fn count_ones(words: impl Iterator<Item = u64>) -> usize {
    words.map(|word| word.count_ones() as usize).sum()
}

/// Random field elements where `is_field` has a bit, and fair bits elsewhere.
fn aux_values(length: usize, is_field: &[u64]) -> Vec<Fr> {
    let mut one = blst::blst_fr::default();
    // SAFETY: the function reads four words and writes one element.
    unsafe { blst::blst_fr_from_uint64(&mut one, [1, 0, 0, 0].as_ptr()) };
    let values = (0..length).into_par_iter().map(|i| {
        if is_field[i / 64] >> (i % 64) & 1 == 1 {
            random_element(i)
        } else {
            [[0; 4], one.l][(split_mix(i) & 1) as usize]
        }
    });
    values.collect()
}

/// Random elements in pinned memory, which lives until the process ends.
fn pinned_values(length: usize) -> Result<&'static [Fr]> {
    const PORTABLE: u32 = 1;
    let mut pointer = ptr::null_mut();
    // SAFETY: on success the pointer addresses `length` elements, and it is never freed.
    let values: &mut [Fr] = unsafe {
        let status = cudaHostAlloc(&mut pointer, length * mem::size_of::<Fr>(), PORTABLE);
        ensure!(status == 0, "cudaHostAlloc failed with CUDA error {status}");
        slice::from_raw_parts_mut(pointer.cast(), length)
    };
    let slots = values.par_iter_mut().enumerate();
    slots.for_each(|(i, value)| *value = random_element(i));
    Ok(values)
}

fn main() -> Result<()> {
    let options = Options::parse();
    let [inputs, h, aux, a, b] = array_lengths(&options.params)
        .with_context(|| format!("reading {}", options.params.display()))?;
    ensure!(aux <= h && options.partitions > 0, "this is no PoRep");
    let (in_a, in_b) = (bitmap(aux, a - inputs), bitmap(aux, b - 1));
    let is_field = bitmap(aux, (aux as f64 * FIELD_SHARE).round() as usize);
    let [aux_in_a, aux_in_b, fields] =
        [&in_a, &in_b, &is_field].map(|map| count_ones(map.iter().copied()));
    let fields_in_b = count_ones(in_b.iter().zip(&is_field).map(|(x, y)| x & y));
    ensure!(
        aux_in_a == a - inputs && aux_in_b == b - 1,
        "wrong densities"
    );
    println!(
        r#"{{"step":"witness","aux":{aux},"aux_in_a":{aux_in_a},"aux_in_b":{aux_in_b},"fields":{fields},"fields_in_b":{fields_in_b}}}"#
    );
    if options.dry_run {
        return Ok(());
    }

    let start = Instant::now();
    let key = SRS::try_new(options.params, false).map_err(|error| anyhow!("{error}"))?;
    let aux_values = aux_values(aux, &is_field);
    let input_values: Vec<_> = (0..inputs).map(random_element).collect();
    let inputs_in_b: Vec<_> = (0..inputs.div_ceil(64))
        .map(|word| u64::from(word == 0))
        .collect();
    // PoRep has as many rows as aux variables, to a thousandth. One buffer stands for the three
    // vectors of every partition: each is uploaded anew, and its values do not affect the time.
    let rows = pinned_values(aux)?;
    println!(
        r#"{{"step":"allocate","seconds":{:.3}}}"#,
        start.elapsed().as_secs_f64()
    );

    let partition = |_| Assignment {
        a_aux_density: in_a.as_ptr().cast(),
        a_aux_bit_len: aux,
        a_aux_popcount: aux_in_a,
        b_inp_density: inputs_in_b.as_ptr().cast(),
        b_inp_bit_len: inputs,
        b_inp_popcount: 1,
        b_aux_density: in_b.as_ptr().cast(),
        b_aux_bit_len: aux,
        b_aux_popcount: aux_in_b,
        a: rows.as_ptr(),
        b: rows.as_ptr(),
        c: rows.as_ptr(),
        abc_size: rows.len(),
        inp_assignment_data: input_values.as_ptr(),
        inp_assignment_size: inputs,
        aux_assignment_data: aux_values.as_ptr(),
        aux_assignment_size: aux,
    };
    let prove = |step: &str, count: usize| {
        let partitions: Vec<_> = (0..count).map(partition).collect();
        let blinding: Vec<_> = (0..count).map(random_element).collect();
        // Two affine G1 points and one G2 point.
        let mut proofs = vec![[0u64; 48]; count];
        let start = Instant::now();
        generate_groth16_proofs(&partitions, &blinding, &blinding, &mut proofs, &key);
        let seconds = start.elapsed().as_secs_f64();
        println!(
            r#"{{"peer":"supraseal-c2","step":"{step}","partitions":{count},"seconds":{seconds:.3}}}"#
        );
    };
    // The key is decoded in the background, and the first proof waits for it.
    prove("warm_up", 1);
    (0..options.repeat).for_each(|_| prove("prove", options.partitions));
    // Unpinning tens of gigabytes is slow, and the process ends here.
    mem::forget(key);
    Ok(())
}
