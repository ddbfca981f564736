//! What the commands need from each of the reference's proof schemes.

use anyhow::Result;
use bellpepper_core::Circuit;
use blstrs::Scalar as Fr;
use filecoin_proofs::{DefaultTreeHasher, MerkleTreeTrait};
use rand::rngs::OsRng;
use storage_proofs_core::parameter_cache::Bls12GrothParams;

use crate::{registry::ProofType, request::Request};

/// The shape of trees C and R.
pub trait Tree: 'static + MerkleTreeTrait<Hasher = DefaultTreeHasher> {}
impl<T: 'static + MerkleTreeTrait<Hasher = DefaultTreeHasher>> Tree for T {}

pub trait Scheme {
    type Circuit: Circuit<Fr> + Send;

    fn blank(proof_type: ProofType) -> Result<Self::Circuit>;

    /// The name of the key files, without version and extension.
    fn key_name(proof_type: ProofType) -> Result<String>;

    /// Loads the proving key. With `rng`, missing key files are generated first.
    fn key(proof_type: ProofType, rng: Option<&mut OsRng>) -> Result<Bls12GrothParams>;

    /// One assigned circuit per partition.
    fn circuits(request: &Request) -> Result<Vec<Self::Circuit>>;

    /// The verifier's public inputs for each partition, without the constant.
    fn inputs(request: &Request) -> Result<Vec<Vec<Fr>>>;

    /// Proves through the entry point that Filecoin nodes call.
    fn prove(request: &Request) -> Result<Vec<u8>>;

    /// Verifies through the entry point that Filecoin nodes call. Needs only the `.vk`.
    fn verify(request: &Request, proof: &[u8]) -> Result<bool>;
}
