//! damocles_producer TASKS PROGRAM processor STAGE [FLAG...]
//!
//! Starts PROGRAM as a Damocles worker does, and hands it all tasks in the file TASKS (a JSON list) at
//! once. Prints a list with `{"Ok": output}` or `{"Err": message}` for each.

use std::{env, error::Error, fs, path::PathBuf, thread, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use vc_processors::core::ext::{BoxedFinalizeHook, BoxedPrepareHook, ProducerBuilder};
use vc_processors::core::{Processor, Task};

type Bytes32 = [u8; 32];

/// The crate's own task types need the proof crates, so their shapes are declared here.
macro_rules! shape {
    ($name:ident { $($field:ident: $type:ty),* }) => {
        #[derive(Debug, Serialize, Deserialize)]
        struct $name { $($field: $type),* }
    };
    ($name:ident $fields:tt, $stage:literal => $output:ty) => {
        shape!($name $fields);
        impl Task for $name {
            const STAGE: &'static str = $stage;
            type Output = $output;
        }
    };
}

shape!(Pc2 { pc1out: Value, cache_dir: PathBuf, sealed_file: PathBuf }, "pc2" => Pc2Output);
shape!(Pc2Output {
    registered_proof: String,
    comm_r: Bytes32,
    comm_d: Bytes32
});

shape!(C2 { c1out: Value, prover_id: Bytes32, sector_id: u64, miner_id: u64 }, "c2" => C2Output);
shape!(C2Output { proof: Vec<u8> });

shape!(SnapEncode {
    registered_proof: String, new_replica_path: PathBuf, new_cache_path: PathBuf,
    sector_path: PathBuf, sector_cache_path: PathBuf, staged_data_path: PathBuf,
    piece_infos: Vec<PieceInfo>
}, "snap_encode" => SnapEncodeOutput);
shape!(PieceInfo {
    commitment: Bytes32,
    size: u64
});
shape!(SnapEncodeOutput {
    comm_r_new: Bytes32,
    comm_r_last_new: Bytes32,
    comm_d_new: Bytes32
});

shape!(SnapProve {
    registered_proof: String, vannilla_proofs: Vec<Vec<u8>>,
    comm_r_old: Bytes32, comm_r_new: Bytes32, comm_d_new: Bytes32
}, "snap_prove" => Vec<u8>);

shape!(Replica {
    sector_id: u64,
    comm_r: Bytes32,
    cache_dir: PathBuf,
    sealed_file: PathBuf
});
shape!(WindowPost {
    miner_id: u64, proof_type: String, replicas: Vec<Replica>, seed: Bytes32
}, "window_post" => WindowPostOutput);
shape!(WindowPostOutput { proofs: Vec<String>, faults: Vec<u64> });
shape!(WinningPost {
    miner_id: u64, proof_type: String, replicas: Vec<Replica>, seed: Bytes32
}, "winning_post" => WinningPostOutput);
shape!(WinningPostOutput { proofs: Vec<String> });

type Outcomes = Vec<Result<Value, String>>;

fn produce<T: Task>(arguments: &[String]) -> Result<Outcomes, Box<dyn Error>> {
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
            .map(|outcome| outcome.map(|output| serde_json::json!(output)))
            .map(|outcome| outcome.map_err(|error| format!("{error:#}")))
            .collect()
    }))
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcomes = match arguments.get(3).map(String::as_str) {
        Some(Pc2::STAGE) => produce::<Pc2>(&arguments)?,
        Some(C2::STAGE) => produce::<C2>(&arguments)?,
        Some(SnapEncode::STAGE) => produce::<SnapEncode>(&arguments)?,
        Some(SnapProve::STAGE) => produce::<SnapProve>(&arguments)?,
        Some(WindowPost::STAGE) => produce::<WindowPost>(&arguments)?,
        Some(WinningPost::STAGE) => produce::<WinningPost>(&arguments)?,
        _ => return Err("usage: damocles_producer TASKS PROGRAM processor STAGE [FLAG...]".into()),
    };
    println!("{}", serde_json::to_string(&outcomes)?);
    Ok(())
}
