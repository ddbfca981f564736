//! The files of a sector, as the reference writes them.

use std::{
    env,
    fs::{self, File},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{ensure, Result};
use base64::{engine::general_purpose::STANDARD as BASE64, Engine};
use clap::Args;
use filecoin_hashers::{
    poseidon::{PoseidonDomain, PoseidonFunction, PoseidonHasher},
    Domain, HashFunction,
};
use filecoin_proofs::{
    self as proofs, MerkleTreeTrait, PaddedBytesAmount, PieceInfo, PoRepConfig,
    SealPreCommitOutput, SectorShapeBase, SectorShapeSub8, SectorShapeTop2, SectorUpdateConfig,
    UnpaddedBytesAmount, LAYERS, SECTOR_SIZE_16_KIB, SECTOR_SIZE_32_KIB,
};
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{json, Value};
use storage_proofs_core::api_version::ApiVersion;

use crate::{make::random_element, registry::ProofType, request::prover_id};

#[derive(Args)]
pub struct Options {
    /// The sector's size. 16384 and 32768 have the tree shapes of 32 and 64 GiB
    bytes: u64,
    /// Gets the folder `sealed`, and with --update the folder `updated`
    #[arg(long)]
    folder: PathBuf,
    /// Instead of the usual number for this size
    #[arg(long)]
    layers: Option<usize>,
    /// Seal zeros instead of random data
    #[arg(long)]
    empty: bool,
    /// Then encode random data into it, as SnapDeals does
    #[arg(long)]
    update: bool,
    /// Skip PC1, and take the layers, tree D and unsealed replica that are in `sealed`
    #[arg(long)]
    labelled: bool,
}

/// A sector's files: one piece that fills it, room for its replica, and a cache folder.
pub struct Files {
    pub staged: PathBuf,
    pub replica: PathBuf,
    pub cache: PathBuf,
    pub pieces: [PieceInfo; 1],
}

impl Files {
    /// The piece is random, or zeros without `rng`.
    pub fn stage(folder: &Path, size: u64, rng: Option<&mut ChaCha8Rng>) -> Result<Self> {
        let [staged, replica, cache] = ["staged", "replica", "cache"].map(|name| folder.join(name));
        fs::create_dir_all(&cache)?;
        File::create(&replica)?.set_len(size)?;
        let length = UnpaddedBytesAmount::from(PaddedBytesAmount(size));
        let mut data = vec![0; usize::from(length)];
        if let Some(rng) = rng {
            rng.fill_bytes(&mut data);
        }
        let (piece, _) = proofs::add_piece(&data[..], File::create(&staged)?, length, &[])?;
        Ok(Self {
            staged,
            replica,
            cache,
            pieces: [piece],
        })
    }
}

/// Runs the command with what Lotus gives it, and reads comm_r from p_aux as Lotus does.
pub fn external_pc2(
    command: &str,
    seal_type: ProofType,
    (miner, sector): (u64, u64),
    files: &Files,
    comm_d: [u8; 32],
) -> Result<SealPreCommitOutput> {
    let pc1_output = json!({ "registered_proof": seal_type.seal()?, "comm_d": comm_d });
    let status = Command::new("/bin/sh")
        .args(["-c", command])
        .env_clear()
        .env("EXTSEAL_PC2_SECTOR_NUM", sector.to_string())
        .env("EXTSEAL_PC2_SECTOR_MINER", miner.to_string())
        .env("EXTSEAL_PC2_PROOF_TYPE", seal_type.number.to_string())
        .env(
            "EXTSEAL_PC2_SECTOR_SIZE",
            seal_type.sector_size().to_string(),
        )
        .env("EXTSEAL_PC2_CACHE", &files.cache)
        .env("EXTSEAL_PC2_SEALED", &files.replica)
        .env("EXTSEAL_PC2_PC1OUT", BASE64.encode(pc1_output.to_string()))
        .status()?;
    ensure!(status.success(), "the external PC2 failed: {status}");
    let p_aux = fs::read(files.cache.join("p_aux"))?;
    let (comm_c, comm_r_last): (PoseidonDomain, PoseidonDomain) = bincode::deserialize(&p_aux)?;
    let mut comm_r = [0; 32];
    PoseidonFunction::hash2(&comm_c, &comm_r_last).write_bytes(&mut comm_r)?;
    Ok(SealPreCommitOutput { comm_r, comm_d })
}

/// PC1's output for files that something else has made.
fn labelled(cache: &Path, bytes: u64) -> Result<Value> {
    let nodes = bytes / 32;
    let store =
        |id: String, size| json!({ "path": cache, "id": id, "size": size, "rows_to_discard": 0 });
    let layers = 1..=LAYERS.read().expect("poisoned")[&bytes];
    let labels: Vec<_> = layers.map(|i| store(format!("layer-{i}"), nodes)).collect();
    let mut comm_d = [0u8; 32];
    File::open(cache.join("sc-02-data-tree-d.dat"))?.read_exact_at(&mut comm_d, 2 * bytes - 64)?;
    Ok(json!({
        "labels": { "labels": labels, "_h": null },
        "config": store("tree-d".into(), 2 * nodes - 1),
        "comm_d": comm_d,
    }))
}

fn seal_as<Shape>(options: &Options) -> Result<Value>
where
    Shape: 'static + MerkleTreeTrait<Hasher = PoseidonHasher>,
{
    let config = PoRepConfig::new_groth16(options.bytes, [7; 32], ApiVersion::V1_1_0);
    let mut rng = ChaCha8Rng::seed_from_u64(options.bytes);
    let folder = options.folder.join("sealed");
    let (cache, replica) = (folder.join("cache"), folder.join("replica"));
    let labels = if options.labelled {
        serde_json::from_value(labelled(&cache, options.bytes)?)?
    } else {
        let old = Files::stage(&folder, options.bytes, (!options.empty).then_some(&mut rng))?;
        proofs::seal_pre_commit_phase1::<_, _, _, Shape>(
            &config,
            &old.cache,
            &old.staged,
            &old.replica,
            prover_id(1000),
            1.into(),
            random_element(&mut rng),
            &old.pieces,
        )?
    };
    let sealed = proofs::seal_pre_commit_phase2::<_, _, Shape>(&config, labels, &cache, &replica)?;
    let mut result = json!({ "comm_r": sealed.comm_r, "comm_d": sealed.comm_d });
    if options.update {
        let new = Files::stage(
            &options.folder.join("updated"),
            options.bytes,
            Some(&mut rng),
        )?;
        let encoded = proofs::encode_into::<Shape>(
            &SectorUpdateConfig::from_porep_config(&config),
            &new.replica,
            &new.cache,
            &replica,
            &cache,
            &new.staged,
            &new.pieces,
        )?;
        result["piece_infos"] = json!(new.pieces);
        result["updated"] = json!({
            "comm_r_new": encoded.comm_r_new,
            "comm_r_last_new": encoded.comm_r_last_new,
            "comm_d_new": encoded.comm_d_new,
        });
    }
    Ok(result)
}

pub fn seal(options: &Options) -> Result<()> {
    let parents = tempfile::tempdir()?;
    env::set_var("FIL_PROOFS_PARENT_CACHE", parents.path());
    if let Some(layers) = options.layers {
        let mut all = LAYERS.write().expect("poisoned");
        all.insert(options.bytes, layers);
    }
    let result = match options.bytes {
        SECTOR_SIZE_16_KIB => seal_as::<SectorShapeSub8>(options),
        SECTOR_SIZE_32_KIB => seal_as::<SectorShapeTop2>(options),
        _ => seal_as::<SectorShapeBase>(options),
    }?;
    println!("{result}");
    Ok(())
}
