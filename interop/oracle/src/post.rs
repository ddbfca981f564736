//! WindowPoSt (one partition) and WinningPoSt, from one bincode entry per sector.

use std::marker::PhantomData;

use anyhow::{ensure, Result};
use bellperson::groth16::{prepare_verifying_key, verify_proof, Proof};
use blstrs::Scalar as Fr;
use filecoin_proofs::{
    as_safe_commitment, commitment_from_fr,
    parameters::{window_post_public_params, winning_post_public_params},
    DefaultTreeDomain, FallbackPoStSectorProof, PublicReplicaInfo,
};
use rand::rngs::OsRng;
use storage_proofs_core::{
    api_version::ApiVersion,
    compound_proof::CompoundProof,
    parameter_cache::{Bls12GrothParams, CacheableParameters},
};
use storage_proofs_post::fallback::{
    FallbackPoStCircuit, FallbackPoStCompound as Compound, PublicInputs, PublicParams, PublicSector,
};

use crate::{
    registry::{Kind, ProofType},
    request::{prover_id, Request},
    scheme::{Scheme, Tree},
};

pub struct Post<T>(PhantomData<T>);

fn settings<T: Tree>(proof_type: ProofType) -> Result<PublicParams> {
    let config = proof_type.post()?.as_v1_config();
    match proof_type.kind {
        Kind::Winning => winning_post_public_params::<T>(&config),
        _ => window_post_public_params::<T>(&config),
    }
}

fn entries<T: Tree>(request: &Request) -> Result<Vec<FallbackPoStSectorProof<T>>> {
    ensure!(!request.vanilla_proofs.is_empty(), "no vanilla proofs");
    let entries = request.vanilla_proofs.iter();
    entries.map(|e| Ok(bincode::deserialize(e)?)).collect()
}

fn statement<T: Tree>(
    request: &Request,
    entries: &[FallbackPoStSectorProof<T>],
) -> Result<PublicInputs<DefaultTreeDomain>> {
    let sectors = entries.iter().map(|entry| PublicSector {
        id: entry.sector_id,
        comm_r: entry.comm_r,
    });
    Ok(PublicInputs {
        randomness: as_safe_commitment(&request.randomness, "randomness")?,
        prover_id: as_safe_commitment(&prover_id(request.miner), "prover id")?,
        sectors: sectors.collect(),
        k: Some(request.partition_index),
    })
}

impl<T: Tree> Scheme for Post<T> {
    type Circuit = FallbackPoStCircuit<T>;

    fn blank(proof_type: ProofType) -> Result<Self::Circuit> {
        Ok(Compound::<T>::blank_circuit(&settings::<T>(proof_type)?))
    }

    fn key_name(proof_type: ProofType) -> Result<String> {
        let settings = &settings::<T>(proof_type)?;
        Ok(<Compound<T> as CacheableParameters<Self::Circuit, _>>::cache_identifier(settings))
    }

    fn key(proof_type: ProofType, mut rng: Option<&mut OsRng>) -> Result<Bls12GrothParams> {
        let settings = settings::<T>(proof_type)?;
        Compound::<T>::verifying_key(rng.as_deref_mut(), &settings)?;
        Compound::<T>::groth_params(rng, &settings)
    }

    fn circuits(request: &Request) -> Result<Vec<Self::Circuit>> {
        let config = request.proof_type.post()?.as_v1_config();
        let settings = settings::<T>(request.proof_type)?;
        let entries = entries::<T>(request)?;
        let statement = statement(request, &entries)?;
        let proof = filecoin_proofs::single_partition_vanilla_proofs(
            &config, &settings, &statement, &entries,
        )?;
        let circuit =
            Compound::<T>::circuit(&statement, Default::default(), &proof, &settings, None)?;
        Ok(vec![circuit])
    }

    fn inputs(request: &Request) -> Result<Vec<Vec<Fr>>> {
        let settings = settings::<T>(request.proof_type)?;
        let mut statement = statement(request, &entries::<T>(request)?)?;
        // The verifier sees the sectors of all partitions, each WinningPoSt challenge counting as
        // a sector. What the earlier partitions hold does not affect this one's inputs.
        let earlier = match request.proof_type.kind {
            Kind::Winning => settings.sector_count - 1,
            _ => settings.sector_count * request.partition_index,
        };
        let filler = vec![statement.sectors[0].clone(); earlier];
        statement.sectors.splice(0..0, filler);
        let inputs = Compound::<T>::generate_public_inputs(&statement, &settings, statement.k)?;
        Ok(vec![inputs])
    }

    fn prove(request: &Request) -> Result<Vec<u8>> {
        let config = request.proof_type.post()?.as_v1_config();
        let (randomness, prover) = (&request.randomness, prover_id(request.miner));
        let entries = entries::<T>(request)?;
        if request.proof_type.kind == Kind::Winning {
            return filecoin_proofs::generate_winning_post_with_vanilla(
                &config, randomness, prover, entries,
            );
        }
        let index = request.partition_index;
        let proof = filecoin_proofs::generate_single_window_post_with_vanilla(
            &config, randomness, prover, entries, index,
        )?;
        Ok(proof.0)
    }

    fn verify(request: &Request, proof: &[u8]) -> Result<bool> {
        let config = request.proof_type.post()?.as_v1_config();
        let (randomness, prover) = (&request.randomness, prover_id(request.miner));
        let mut replicas = Vec::new();
        for entry in entries::<T>(request)? {
            let comm_r = commitment_from_fr(entry.comm_r.into());
            replicas.push((entry.sector_id, PublicReplicaInfo::new(comm_r)?));
        }
        if request.proof_type.kind == Kind::Winning {
            return filecoin_proofs::verify_winning_post::<T>(
                &config, randomness, &replicas, prover, proof,
            );
        }
        if request.partition_index == 0 || config.api_version >= ApiVersion::V1_2_0 {
            let replicas = replicas.into_iter().collect();
            return filecoin_proofs::verify_window_post::<T>(
                &config, randomness, &replicas, prover, proof,
            );
        }
        // The challenges depend on the partition index, and verify_window_post would want the
        // proofs of all earlier partitions. These are its steps for one partition.
        let key = Compound::<T>::verifying_key::<OsRng>(None, &settings::<T>(request.proof_type)?)?;
        let proof = &Proof::read_many(proof, 1)?[0];
        let inputs = &Self::inputs(request)?[0];
        Ok(verify_proof(&prepare_verifying_key(&key), proof, inputs)?)
    }
}
