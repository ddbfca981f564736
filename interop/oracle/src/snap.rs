//! SnapDeals, from one bincode entry per partition.

use std::marker::PhantomData;

use anyhow::Result;
use blstrs::Scalar as Fr;
use filecoin_proofs::{as_safe_commitment, PartitionProof, SectorUpdateConfig};
use rand::rngs::OsRng;
use storage_proofs_core::{
    compound_proof::CompoundProof,
    parameter_cache::{Bls12GrothParams, CacheableParameters},
};
use storage_proofs_update::{
    EmptySectorUpdateCircuit, EmptySectorUpdateCompound as Compound, PublicInputs, PublicParams,
};

use crate::{
    registry::ProofType,
    request::Request,
    scheme::{Scheme, Tree},
};

pub struct Snap<T>(PhantomData<T>);

fn settings(proof_type: ProofType) -> PublicParams {
    PublicParams::from_sector_size(proof_type.sector_size())
}

fn entries<T: Tree>(request: &Request) -> Result<Vec<PartitionProof<T>>> {
    let entries = request.vanilla_proofs.iter();
    entries.map(|e| Ok(bincode::deserialize(e)?)).collect()
}

fn statement(request: &Request) -> Result<PublicInputs> {
    let config = request.proof_type.update()?.as_v1_config();
    Ok(PublicInputs {
        k: 0,
        comm_r_old: as_safe_commitment(&request.comm_r_old, "comm_r_old")?,
        comm_d_new: as_safe_commitment(&request.comm_d_new, "comm_d_new")?,
        comm_r_new: as_safe_commitment(&request.comm_r_new, "comm_r_new")?,
        h: SectorUpdateConfig::from_porep_config(&config).h,
    })
}

impl<T: Tree> Scheme for Snap<T> {
    type Circuit = EmptySectorUpdateCircuit<T>;

    fn blank(proof_type: ProofType) -> Result<Self::Circuit> {
        Ok(Compound::<T>::blank_circuit(&settings(proof_type)))
    }

    fn key_name(proof_type: ProofType) -> Result<String> {
        let settings = &settings(proof_type);
        Ok(<Compound<T> as CacheableParameters<Self::Circuit, _>>::cache_identifier(settings))
    }

    fn key(proof_type: ProofType, mut rng: Option<&mut OsRng>) -> Result<Bls12GrothParams> {
        Compound::<T>::verifying_key(rng.as_deref_mut(), &settings(proof_type))?;
        Compound::<T>::groth_params(rng, &settings(proof_type))
    }

    fn circuits(request: &Request) -> Result<Vec<Self::Circuit>> {
        let (statement, settings) = (statement(request)?, settings(request.proof_type));
        let partitions = entries::<T>(request)?.into_iter().enumerate();
        partitions
            .map(|(k, proof)| Compound::<T>::circuit(&statement, (), &proof, &settings, Some(k)))
            .collect()
    }

    fn inputs(request: &Request) -> Result<Vec<Vec<Fr>>> {
        let (statement, settings) = (statement(request)?, settings(request.proof_type));
        (0..settings.partition_count)
            .map(|k| Compound::<T>::generate_public_inputs(&statement, &settings, Some(k)))
            .collect()
    }

    fn prove(request: &Request) -> Result<Vec<u8>> {
        let proof = filecoin_proofs::generate_empty_sector_update_proof_with_vanilla::<T>(
            &request.proof_type.update()?.as_v1_config(),
            entries::<T>(request)?,
            request.comm_r_old,
            request.comm_r_new,
            request.comm_d_new,
        )?;
        Ok(proof.0)
    }

    fn verify(request: &Request, proof: &[u8]) -> Result<bool> {
        filecoin_proofs::verify_empty_sector_update_proof::<T>(
            &request.proof_type.update()?.as_v1_config(),
            proof,
            request.comm_r_old,
            request.comm_r_new,
            request.comm_d_new,
        )
    }
}
