//! Makes requests the way a storage provider does: by sealing real sectors with the reference.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{ensure, Result};
use clap::Args;
use filecoin_proofs::{
    self as proofs, PoRepConfig, PrivateReplicaInfo, SealPreCommitOutput, SectorShapeBase as Shape,
    SectorUpdateConfig,
};
use filecoin_proofs_api::{seal::VanillaSealProof, ApiFeature, SectorId};
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{
    porep,
    registry::{Kind, ProofType},
    request::{prover_id, Request},
    sector::{external_pc2, Files},
    synthetic,
};

#[derive(Args)]
pub struct Options {
    kind: Kind,
    /// The on-chain number of the proof type, for a sector of at most 512 MiB
    proof_type: u64,
    /// The request file to write
    #[arg(long)]
    out: PathBuf,
    /// Fixes data, tickets and randomness
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 1000)]
    miner: u64,
    /// The number of the first sector
    #[arg(long, default_value_t = 1)]
    sector: u64,
    /// How many sectors a WindowPoSt holds [default: a full partition]
    #[arg(long)]
    sectors: Option<u64>,
    /// Which WindowPoSt partition this is
    #[arg(long, default_value_t = 0)]
    partition_index: usize,
    /// For synthetic PoRep: open only the challenged nodes, which gives the same C1 much sooner
    #[arg(long)]
    only_challenged: bool,
    /// Keep the sectors here, each in a folder named by its number
    #[arg(long)]
    folder: Option<PathBuf>,
    /// Leave PC2 to this shell command, as Lotus's --external-pc2 does
    #[arg(long)]
    pc2: Option<String>,
}

/// 32 random bytes that are a field element.
pub fn random_element(rng: &mut ChaCha8Rng) -> [u8; 32] {
    let mut bytes = [0; 32];
    rng.fill_bytes(&mut bytes);
    bytes[31] &= 0x3f;
    bytes
}

struct Sealed {
    files: Files,
    ticket: [u8; 32],
    commitments: SealPreCommitOutput,
}

struct Maker<'a> {
    options: &'a Options,
    request: Request,
    folder: &'a Path,
    rng: ChaCha8Rng,
}

impl Maker<'_> {
    fn seal(&mut self, sector: u64) -> Result<Sealed> {
        let ProofType { kind, number } = self.request.proof_type;
        let seal_type = ProofType {
            kind: Kind::Porep,
            number: if kind == Kind::Porep {
                number
            } else {
                5 + number % 5
            },
        };
        let config = seal_type.seal()?.as_v1_config();
        let ticket = random_element(&mut self.rng);
        // Only an empty sector can be updated.
        let data = (kind != Kind::Snap).then_some(&mut self.rng);
        let folder = self.folder.join(sector.to_string());
        let files = Files::stage(&folder, seal_type.sector_size(), data)?;
        let labels = proofs::seal_pre_commit_phase1::<_, _, _, Shape>(
            &config,
            &files.cache,
            &files.staged,
            &files.replica,
            prover_id(self.options.miner),
            sector.into(),
            ticket,
            &files.pieces,
        )?;
        let commitments = match &self.options.pc2 {
            Some(command) => {
                let id = (self.options.miner, sector);
                external_pc2(command, seal_type, id, &files, labels.comm_d)?
            }
            None => proofs::seal_pre_commit_phase2(&config, labels, &files.cache, &files.replica)?,
        };
        Ok(Sealed {
            files,
            ticket,
            commitments,
        })
    }

    fn porep(&mut self) -> Result<()> {
        let registered_proof = self.request.proof_type.seal()?;
        let config = registered_proof.as_v1_config();
        let (prover, sector) = (prover_id(self.options.miner), self.options.sector);
        let Sealed {
            files,
            ticket,
            commitments,
        } = self.seal(sector)?;
        let commit = |config: &PoRepConfig, seed| {
            proofs::seal_commit_phase1::<_, Shape>(
                config,
                &files.cache,
                &files.replica,
                prover,
                sector.into(),
                ticket,
                seed,
                commitments.clone(),
                &files.pieces,
            )
        };
        let seed = random_element(&mut self.rng);
        let c1 = if self.options.only_challenged {
            synthetic::from_challenged_nodes(&config, seed, commit)?
        } else {
            if config.feature_enabled(ApiFeature::SyntheticPoRep) {
                proofs::generate_synth_proofs::<_, Shape>(
                    &config,
                    &files.cache,
                    &files.replica,
                    prover,
                    sector.into(),
                    ticket,
                    commitments.clone(),
                    &files.pieces,
                )?;
            }
            commit(&config, seed)?
        };
        let tag = match self.request.proof_type.number % 5 {
            0 => VanillaSealProof::StackedDrg2KiBV1,
            1 => VanillaSealProof::StackedDrg8MiBV1,
            _ => VanillaSealProof::StackedDrg512MiBV1,
        };
        let c1 = filecoin_proofs_api::seal::SealCommitPhase1Output {
            registered_proof,
            vanilla_proofs: tag(c1.vanilla_proofs),
            comm_r: c1.comm_r,
            comm_d: c1.comm_d,
            replica_id: c1.replica_id,
            seed: c1.seed,
            ticket: c1.ticket,
        };
        self.request.sector = sector;
        self.request.vanilla_proof = porep::envelope(&c1, sector)?;
        Ok(())
    }

    fn post(&mut self) -> Result<()> {
        let config = self.request.proof_type.post()?.as_v1_config();
        let full = config.sector_count as u64;
        let count = self.options.sectors.unwrap_or(full);
        ensure!(
            (1..=full).contains(&count),
            "a partition holds 1 to {full} sectors"
        );
        let sectors = self.options.sector..self.options.sector + count;
        self.request.randomness = random_element(&mut self.rng);
        self.request.partition_index = self.options.partition_index;

        // Challenges are drawn for a whole deadline, so earlier partitions need stand-ins.
        let earlier = config.sector_count * self.options.partition_index;
        let mut deadline = vec![SectorId::from(u64::MAX); earlier];
        deadline.extend(sectors.clone().map(SectorId::from));
        let challenges = proofs::generate_fallback_sector_challenges::<Shape>(
            &config,
            &self.request.randomness,
            &deadline,
            prover_id(self.options.miner),
        )?;
        for sector in sectors {
            let Sealed {
                files, commitments, ..
            } = self.seal(sector)?;
            let replica = PrivateReplicaInfo::new(files.replica, commitments.comm_r, files.cache)?;
            let id = SectorId::from(sector);
            let entry = proofs::generate_single_vanilla_proof::<Shape>(
                &config,
                id,
                &replica,
                &challenges[&id],
            )?;
            self.request
                .vanilla_proofs
                .push(bincode::serialize(&entry)?);
        }
        Ok(())
    }

    fn snap(&mut self) -> Result<()> {
        let proof_type = self.request.proof_type;
        let config = SectorUpdateConfig::from_porep_config(&proof_type.update()?.as_v1_config());
        let old = self.seal(self.options.sector)?;
        let folder = self.folder.join("update");
        let new = Files::stage(&folder, proof_type.sector_size(), Some(&mut self.rng))?;
        let encoded = proofs::encode_into::<Shape>(
            &config,
            &new.replica,
            &new.cache,
            &old.files.replica,
            &old.files.cache,
            &new.staged,
            &new.pieces,
        )?;
        let partitions = proofs::generate_partition_proofs::<Shape>(
            config,
            old.commitments.comm_r,
            encoded.comm_r_new,
            encoded.comm_d_new,
            &old.files.replica,
            &old.files.cache,
            &new.replica,
            &new.cache,
        )?;
        for partition in &partitions {
            self.request
                .vanilla_proofs
                .push(bincode::serialize(partition)?);
        }
        self.request.sector = self.options.sector;
        self.request.comm_r_old = old.commitments.comm_r;
        self.request.comm_r_new = encoded.comm_r_new;
        self.request.comm_d_new = encoded.comm_d_new;
        Ok(())
    }
}

pub fn make(options: &Options) -> Result<()> {
    let proof_type = ProofType {
        kind: options.kind,
        number: options.proof_type,
    };
    ensure!(
        proof_type.sector_size() <= proofs::SECTOR_SIZE_512_MIB,
        "sectors above 512 MiB take hours to seal; use `filprove sample`"
    );
    let folder = tempfile::tempdir()?;
    env::set_var("FIL_PROOFS_PARENT_CACHE", folder.path().join("parents"));
    let mut maker = Maker {
        options,
        request: Request::new(proof_type, options.miner),
        folder: options.folder.as_deref().unwrap_or(folder.path()),
        rng: ChaCha8Rng::seed_from_u64(options.seed),
    };
    match options.kind {
        Kind::Porep => maker.porep()?,
        Kind::Snap => maker.snap()?,
        Kind::Wpost | Kind::Winning => maker.post()?,
    }
    maker.request.write(&options.out)
}
