//! PoRep, from a C1 output in Curio's envelope.

use std::marker::PhantomData;

use anyhow::{ensure, Context, Result};
use base64::{engine::general_purpose::STANDARD as BASE64, Engine};
use blstrs::Scalar as Fr;
use filecoin_proofs::{
    as_safe_commitment, parameters::public_params, DefaultPieceHasher, PoRepConfig,
    SealCommitPhase1Output,
};
use rand::rngs::OsRng;
use serde_json::{json, Value};
use storage_proofs_core::{
    compound_proof::CompoundProof,
    parameter_cache::{Bls12GrothParams, CacheableParameters},
};
use storage_proofs_porep::stacked::{PublicInputs, StackedCircuit, StackedCompound, Tau};

use crate::{
    registry::ProofType,
    request::{prover_id, Request},
    scheme::{Scheme, Tree},
};

type Compound<T> = StackedCompound<T, DefaultPieceHasher>;
type TaggedC1 = filecoin_proofs_api::seal::SealCommitPhase1Output;

pub struct Porep<T>(PhantomData<T>);

pub fn envelope(c1: &TaggedC1, sector: u64) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&json!({
        "SectorNum": sector,
        "Phase1Out": BASE64.encode(serde_json::to_vec(c1)?),
        "SectorSize": u64::from(c1.registered_proof.sector_size()),
    }))?)
}

fn parse<T: Tree>(request: &Request) -> Result<(PoRepConfig, SealCommitPhase1Output<T>)> {
    let envelope: Value = serde_json::from_slice(&request.vanilla_proof)?;
    let inner = envelope["Phase1Out"].as_str().context("no Phase1Out")?;
    let c1: TaggedC1 = serde_json::from_slice(&BASE64.decode(inner)?)?;
    ensure!(
        c1.registered_proof == request.proof_type.seal()?,
        "the request and its C1 name different proof types"
    );
    let output = SealCommitPhase1Output {
        vanilla_proofs: c1.vanilla_proofs.try_into()?,
        comm_r: c1.comm_r,
        comm_d: c1.comm_d,
        replica_id: c1.replica_id,
        seed: c1.seed,
        ticket: c1.ticket,
    };
    Ok((c1.registered_proof.as_v1_config(), output))
}

impl<T: Tree> Scheme for Porep<T> {
    type Circuit = StackedCircuit<T, DefaultPieceHasher>;

    fn blank(proof_type: ProofType) -> Result<Self::Circuit> {
        let settings = public_params::<T>(&proof_type.seal()?.as_v1_config())?;
        Ok(Compound::<T>::blank_circuit(&settings))
    }

    fn key_name(proof_type: ProofType) -> Result<String> {
        let settings = &public_params::<T>(&proof_type.seal()?.as_v1_config())?;
        Ok(<Compound<T> as CacheableParameters<Self::Circuit, _>>::cache_identifier(settings))
    }

    fn key(proof_type: ProofType, mut rng: Option<&mut OsRng>) -> Result<Bls12GrothParams> {
        let settings = public_params::<T>(&proof_type.seal()?.as_v1_config())?;
        Compound::<T>::verifying_key(rng.as_deref_mut(), &settings)?;
        Compound::<T>::groth_params(rng, &settings)
    }

    fn circuits(request: &Request) -> Result<Vec<Self::Circuit>> {
        let (config, c1) = parse::<T>(request)?;
        let settings = public_params::<T>(&config)?;
        let statement = PublicInputs {
            replica_id: c1.replica_id,
            tau: Some(Tau {
                comm_d: as_safe_commitment(&c1.comm_d, "comm_d")?,
                comm_r: as_safe_commitment(&c1.comm_r, "comm_r")?,
            }),
            seed: Some(c1.seed),
            k: None,
        };
        let partitions = c1.vanilla_proofs.iter().enumerate();
        partitions
            .map(|(k, proofs)| Compound::<T>::circuit(&statement, (), proofs, &settings, Some(k)))
            .collect()
    }

    fn inputs(request: &Request) -> Result<Vec<Vec<Fr>>> {
        let (config, c1) = parse::<T>(request)?;
        filecoin_proofs::get_seal_inputs::<T>(
            &config,
            c1.comm_r,
            c1.comm_d,
            prover_id(request.miner),
            request.sector.into(),
            c1.ticket,
            c1.seed,
        )
    }

    fn prove(request: &Request) -> Result<Vec<u8>> {
        let (config, c1) = parse::<T>(request)?;
        let prover = prover_id(request.miner);
        Ok(filecoin_proofs::seal_commit_phase2(&config, c1, prover, request.sector.into())?.proof)
    }

    fn verify(request: &Request, proof: &[u8]) -> Result<bool> {
        let (config, c1) = parse::<T>(request)?;
        filecoin_proofs::verify_seal::<T>(
            &config,
            c1.comm_r,
            c1.comm_d,
            prover_id(request.miner),
            request.sector.into(),
            c1.ticket,
            c1.seed,
            proof,
        )
    }
}
