//! Circuit ids such as `porep-32g`, and the reference's proof types by their on-chain numbers.

use std::str::FromStr;

use anyhow::{anyhow, Error, Result};
use clap::ValueEnum;
use filecoin_proofs_api::{RegisteredPoStProof, RegisteredSealProof, RegisteredUpdateProof};
use serde::de::DeserializeOwned;

const SIZES: [&str; 5] = ["2k", "8m", "512m", "32g", "64g"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Kind {
    Porep,
    Snap,
    Wpost,
    Winning,
}

/// A kind and a number of that kind's enum. The number modulo 5 gives the sector size.
#[derive(Clone, Copy, Debug)]
pub struct ProofType {
    pub kind: Kind,
    pub number: u64,
}

impl ProofType {
    pub fn sector_size(self) -> u64 {
        filecoin_proofs::PUBLISHED_SECTOR_SIZES[(self.number % 5) as usize]
    }

    pub fn seal(self) -> Result<RegisteredSealProof> {
        self.variant()
    }

    pub fn post(self) -> Result<RegisteredPoStProof> {
        self.variant()
    }

    pub fn update(self) -> Result<RegisteredUpdateProof> {
        self.variant()
    }

    /// The reference declares its enums in on-chain order, and bincode names a variant by position.
    fn variant<T: DeserializeOwned>(self) -> Result<T> {
        bincode::deserialize(&u32::try_from(self.number)?.to_le_bytes())
            .map_err(|_| anyhow!("{:?} has no proof type {}", self.kind, self.number))
    }
}

/// Reads a circuit id as the first proof type that uses the circuit.
impl FromStr for ProofType {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        let unknown = || anyhow!("unknown circuit {id}; expected an id such as porep-32g");
        let (kind, size) = id.split_once('-').ok_or_else(unknown)?;
        let kind = <Kind as ValueEnum>::from_str(kind, false).map_err(|_| unknown())?;
        let size = SIZES.iter().position(|s| *s == size).ok_or_else(unknown)?;
        let first = if kind == Kind::Wpost { 5 } else { 0 };
        Ok(Self {
            kind,
            number: first + size as u64,
        })
    }
}
