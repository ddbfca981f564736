//! damocles_producer TASKS PROGRAM processor STAGE [FLAG...]
//!
//! Starts PROGRAM as a Damocles worker does, and hands it all tasks in the file TASKS (a JSON list) at
//! once. Prints a list with `{"Ok": proof}` or `{"Err": message}` for each.

use std::{env, error::Error, fs, thread, time::Duration};

use serde::{Deserialize, Serialize};
use vc_processors::core::ext::{BoxedFinalizeHook, BoxedPrepareHook, ProducerBuilder};
use vc_processors::core::{Processor, Task};

// The crate's own task types need the proof crates, so their shapes are declared here.
#[derive(Debug, Serialize, Deserialize)]
struct C2 {
    c1out: serde_json::Value,
    prover_id: [u8; 32],
    sector_id: u64,
    miner_id: u64,
}

#[derive(Debug, Serialize, Deserialize)]
struct C2Output {
    proof: Vec<u8>,
}

impl Task for C2 {
    const STAGE: &'static str = "c2";
    type Output = C2Output;
}

#[derive(Debug, Serialize, Deserialize)]
struct SnapProve {
    registered_proof: String,
    vannilla_proofs: Vec<Vec<u8>>,
    comm_r_old: [u8; 32],
    comm_r_new: [u8; 32],
    comm_d_new: [u8; 32],
}

impl Task for SnapProve {
    const STAGE: &'static str = "snap_prove";
    type Output = Vec<u8>;
}

type Outcomes = Vec<Result<Vec<u8>, String>>;

fn produce<T: Task>(
    arguments: &[String],
    proof_of: fn(T::Output) -> Vec<u8>,
) -> Result<Outcomes, Box<dyn Error>> {
    let tasks: Vec<T> = serde_json::from_slice(&fs::read(&arguments[0])?)?;
    let producer = &ProducerBuilder::<BoxedPrepareHook<T>, BoxedFinalizeHook<T>>::new(
        arguments[1].as_str().into(),
        arguments[2..].to_vec(),
    )
    .stable_timeout(Duration::from_secs(60))
    .spawn::<T>()?;
    Ok(thread::scope(|scope| {
        let calls: Vec<_> = tasks
            .into_iter()
            .map(|task| scope.spawn(move || producer.process(task)))
            .collect();
        calls
            .into_iter()
            .map(|call| call.join().expect("the producer panicked"))
            .map(|outcome| outcome.map(proof_of).map_err(|error| format!("{error:#}")))
            .collect()
    }))
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcomes = match arguments.get(3).map(String::as_str) {
        Some(C2::STAGE) => produce::<C2>(&arguments, |output| output.proof)?,
        Some(SnapProve::STAGE) => produce::<SnapProve>(&arguments, |proof| proof)?,
        _ => return Err("usage: damocles_producer TASKS PROGRAM processor STAGE [FLAG...]".into()),
    };
    println!("{}", serde_json::to_string(&outcomes)?);
    Ok(())
}
