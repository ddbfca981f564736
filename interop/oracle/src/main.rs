//! The reference Filecoin crates behind a command line.

mod make;
mod porep;
mod post;
mod registry;
mod request;
mod scheme;
mod sector;
mod snap;
mod stream;
mod synthetic;

use std::{
    env, fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{ensure, Context, Result};
use bellpepper_core::Circuit;
use blstrs::Scalar as Fr;
use clap::{Args, Parser};
use ff::{Field, PrimeField};
use filecoin_proofs::{
    SectorShapeBase, SectorShapeSub8, SectorShapeTop2, SECTOR_SIZE_32_GIB, SECTOR_SIZE_64_GIB,
};
use rand::{rngs::OsRng, Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

use crate::{
    make::random_element,
    porep::Porep,
    post::Post,
    registry::{Kind, ProofType},
    request::{prover_id, Request},
    scheme::Scheme,
    snap::Snap,
    stream::{Mode, Stream},
};

/// Calls a function generic over the tree shape. Unlike the reference's `with_shape`, this
/// instantiates only the three published shapes, which keeps the build short.
macro_rules! by_shape {
    ($proof_type:expr, $shape:ident => $call:expr) => {
        match $proof_type.sector_size() {
            SECTOR_SIZE_32_GIB => {
                type $shape = SectorShapeSub8;
                $call
            }
            SECTOR_SIZE_64_GIB => {
                type $shape = SectorShapeTop2;
                $call
            }
            _ => {
                type $shape = SectorShapeBase;
                $call
            }
        }
    };
}

/// Calls a function generic over the `Scheme`.
macro_rules! by_scheme {
    ($proof_type:expr, $function:ident $arguments:tt) => {
        by_shape!($proof_type, Shape => match $proof_type.kind {
            Kind::Porep => $function::<Porep<Shape>> $arguments,
            Kind::Snap => $function::<Snap<Shape>> $arguments,
            Kind::Wpost | Kind::Winning => $function::<Post<Shape>> $arguments,
        })
    };
}

/// The reference Filecoin crates behind a command line. REQUEST is a SubmitProofRequest in
/// protobuf JSON, and ID names a circuit, as in porep-32g.
#[derive(Parser)]
enum Command {
    /// Print a line of expected/circuits.tsv for each circuit
    Digest { ids: Vec<String> },
    /// Print expected/seal-inputs.tsv: public inputs of seal types 0 to 14 on random commitments
    SealInputs {
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Seal small sectors and write a request for them
    Make(make::Options),
    /// Seal one sector, keep its files, and print its commitments as JSON
    Seal(sector::Options),
    /// Write one partition's values: the inputs, then the aux variables, as 32 bytes LE each
    Witness {
        request: PathBuf,
        #[arg(long, default_value_t = 0)]
        partition: usize,
        /// Print the SHA-256 of those bytes instead
        #[arg(long)]
        sha256: bool,
    },
    /// Print the verifier's public inputs as LE hex, one partition a line, without the constant
    Inputs { request: PathBuf },
    /// Print the name of a circuit's .vk file
    KeyName { id: ProofType },
    /// Generate an insecure key pair, unless the folder has one
    Keygen {
        id: ProofType,
        #[arg(long)]
        params: PathBuf,
    },
    /// Prove, printing the time of each run as a line of JSON
    Prove(ProveOptions),
    /// Exit with status 0 only if the proof is valid
    Verify {
        request: PathBuf,
        proof: PathBuf,
        /// The folder with the .vk file
        #[arg(long)]
        params: PathBuf,
    },
}

#[derive(Args)]
struct ProveOptions {
    request: PathBuf,
    #[arg(long)]
    params: PathBuf,
    #[arg(long)]
    out: Option<PathBuf>,
    /// The number of runs; the key is warm from the second on
    #[arg(long, default_value_t = 1)]
    repeat: usize,
    /// Use these decimal r and s in every partition
    #[arg(long, num_args = 2, value_names = ["R", "S"], value_parser = scalar)]
    fixed: Option<Vec<Fr>>,
}

fn scalar(text: &str) -> Result<Fr> {
    Fr::from_str_vartime(text).context("not a decimal number")
}

/// The reference reads its settings from the environment, once.
fn use_params(folder: &Path) {
    env::set_var("FIL_PROOFS_PARAMETER_CACHE", folder);
}

fn digest<S: Scheme>(proof_type: ProofType) -> Result<String> {
    let mut stream = Stream::with_mode(Mode::Rows(Box::default()));
    S::blank(proof_type)?.synthesize(&mut stream)?;
    stream.into_summary().context("no rows were hashed")
}

fn seal_inputs(seed: u64) -> Result<()> {
    println!("type\tminer\tsector\tcomm_r\tcomm_d\tticket\tseed\tinputs_sha256");
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    for number in 0..15 {
        let proof_type = ProofType {
            kind: Kind::Porep,
            number,
        };
        let config = proof_type.seal()?.as_v1_config();
        let miner = rng.gen_range(1..1u64 << (4 + 4 * number));
        let sector = rng.gen_range(0..1u64 << (60 - 4 * number));
        let (comm_r, comm_d) = (random_element(&mut rng), random_element(&mut rng));
        let (ticket, seed): ([u8; 32], [u8; 32]) = rng.gen();
        let inputs = by_shape!(proof_type, Shape => filecoin_proofs::get_seal_inputs::<Shape>(
            &config, comm_r, comm_d, prover_id(miner), sector.into(), ticket, seed
        ))?;
        let bytes: Vec<_> = inputs.iter().flatten().flat_map(Fr::to_bytes_le).collect();
        let columns = [comm_r, comm_d, ticket, seed, Sha256::digest(bytes).into()];
        println!(
            "{number}\t{miner}\t{sector}\t{}",
            columns.map(hex::encode).join("\t")
        );
    }
    Ok(())
}

/// A circuit allocates its inputs among its aux variables, so the dump starts with the verifier's
/// inputs and then makes sure that the circuit assigned the same.
fn witness<S: Scheme>(request: &Request, partition: usize, out: impl Write + Send) -> Result<()> {
    let circuit = S::circuits(request)?.into_iter().nth(partition);
    let circuit = circuit.context("no such partition")?;
    let inputs = [&[Fr::ONE][..], &S::inputs(request)?[partition]].concat();
    let mut out = BufWriter::with_capacity(1 << 16, out);
    for input in &inputs {
        out.write_all(&input.to_bytes_le())?;
    }
    let mut stream = Stream::with_mode(Mode::Values(&mut out));
    circuit.synthesize(&mut stream)?;
    ensure!(
        stream.inputs == inputs,
        "the vanilla proofs do not match the public inputs"
    );
    Ok(out.flush()?)
}

fn print_witness<S: Scheme>(request: &Request, partition: usize, sha256: bool) -> Result<()> {
    if !sha256 {
        return witness::<S>(request, partition, io::stdout());
    }
    let mut hasher = Sha256::new();
    witness::<S>(request, partition, &mut hasher)?;
    println!("{}", hex::encode(hasher.finalize()));
    Ok(())
}

fn print_inputs<S: Scheme>(request: &Request) -> Result<()> {
    for inputs in S::inputs(request)? {
        let words = inputs.iter().map(|x| hex::encode(x.to_bytes_le()));
        println!("{}", words.collect::<Vec<_>>().join(" "));
    }
    Ok(())
}

fn print_key_name<S: Scheme>(proof_type: ProofType) -> Result<()> {
    println!(
        "{}",
        storage_proofs_core::parameter_cache::verifying_key_id(&S::key_name(proof_type)?)
    );
    Ok(())
}

fn keygen<S: Scheme>(proof_type: ProofType) -> Result<()> {
    S::key(proof_type, Some(&mut OsRng)).map(drop)
}

fn prove_fixed<S: Scheme>(request: &Request, r: Fr, s: Fr) -> Result<Vec<u8>> {
    let key = S::key(request.proof_type, None)?;
    let mut bytes = Vec::new();
    for circuit in S::circuits(request)? {
        bellperson::groth16::create_proof(circuit, &key, r, s)?.write(&mut bytes)?;
    }
    Ok(bytes)
}

fn prove<S: Scheme>(request: &Request, options: &ProveOptions) -> Result<()> {
    for run in 0..options.repeat {
        let start = Instant::now();
        let proof = match options.fixed.as_deref() {
            Some(&[r, s]) => prove_fixed::<S>(request, r, s)?,
            _ => S::prove(request)?,
        };
        let seconds = start.elapsed().as_secs_f64();
        println!("{}", serde_json::json!({ "run": run, "seconds": seconds }));
        if let Some(out) = &options.out {
            fs::write(out, proof)?;
        }
    }
    Ok(())
}

fn verify<S: Scheme>(request: &Request, proof: &[u8]) -> Result<()> {
    ensure!(S::verify(request, proof)?, "the proof is invalid");
    println!("valid");
    Ok(())
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Digest { ids } => ids.iter().try_for_each(|id| {
            let proof_type: ProofType = id.parse()?;
            println!("{id}\t{}", by_scheme!(proof_type, digest(proof_type))?);
            Ok(())
        }),
        Command::SealInputs { seed } => seal_inputs(seed),
        Command::Make(options) => make::make(&options),
        Command::Seal(options) => sector::seal(&options),
        Command::Witness {
            request,
            partition,
            sha256,
        } => {
            let request = Request::read(&request)?;
            by_scheme!(
                request.proof_type,
                print_witness(&request, partition, sha256)
            )
        }
        Command::Inputs { request } => {
            let request = Request::read(&request)?;
            by_scheme!(request.proof_type, print_inputs(&request))
        }
        Command::KeyName { id } => by_scheme!(id, print_key_name(id)),
        Command::Keygen { id, params } => {
            use_params(&params);
            by_scheme!(id, keygen(id))
        }
        Command::Prove(options) => {
            use_params(&options.params);
            let request = Request::read(&options.request)?;
            by_scheme!(request.proof_type, prove(&request, &options))
        }
        Command::Verify {
            request,
            proof,
            params,
        } => {
            use_params(&params);
            let request = Request::read(&request)?;
            by_scheme!(request.proof_type, verify(&request, &fs::read(&proof)?))
        }
    }
}
