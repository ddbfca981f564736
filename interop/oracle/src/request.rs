//! A `SubmitProofRequest` in protobuf JSON, the file that filprove and the oracle exchange.

use std::{fs, path::Path};

use anyhow::{anyhow, bail, Context, Result};
use base64::{engine::general_purpose::STANDARD as BASE64, Engine};
use serde_json::{json, Map, Value};

use crate::registry::{Kind, ProofType};

/// In the order of `cuzk.v1.ProofKind`, which starts at 1.
const KINDS: [(Kind, &str); 4] = [
    (Kind::Porep, "POREP_SEAL_COMMIT"),
    (Kind::Snap, "SNAP_DEALS_UPDATE"),
    (Kind::Wpost, "WINDOW_POST_PARTITION"),
    (Kind::Winning, "WINNING_POST"),
];

pub struct Request {
    pub proof_type: ProofType,
    pub miner: u64,
    pub sector: u64,
    pub partition_index: usize,
    pub vanilla_proof: Vec<u8>,
    pub vanilla_proofs: Vec<Vec<u8>>,
    pub randomness: [u8; 32],
    pub comm_r_old: [u8; 32],
    pub comm_r_new: [u8; 32],
    pub comm_d_new: [u8; 32],
}

/// The miner id as unsigned LEB128, padded with zeros.
pub fn prover_id(mut miner: u64) -> [u8; 32] {
    let mut id = [0; 32];
    for byte in &mut id {
        *byte = (miner & 0x7f) as u8;
        miner >>= 7;
        if miner != 0 {
            *byte |= 0x80;
        }
    }
    id
}

/// A message's fields by their JSON names. An absent field has its default value.
struct Fields(Map<String, Value>);

impl Fields {
    fn get(&self, name: &str) -> Option<&Value> {
        let same = |key: &str| key.replace('_', "").eq_ignore_ascii_case(name);
        self.0.iter().find(|(key, _)| same(key)).map(|(_, v)| v)
    }

    fn number(&self, name: &str) -> Result<u64> {
        match self.get(name) {
            None => Some(0),
            Some(Value::String(text)) => text.parse().ok(),
            Some(value) => value.as_u64(),
        }
        .ok_or_else(|| anyhow!("{name} is not an unsigned number"))
    }

    fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        self.get(name)
            .map_or(Ok(Vec::new()), decode)
            .context(name.to_owned())
    }

    fn bytes32(&self, name: &str) -> Result<[u8; 32]> {
        match self.bytes(name)? {
            bytes if bytes.is_empty() => Ok([0; 32]),
            bytes => bytes.try_into().or(Err(anyhow!("{name} is not 32 bytes"))),
        }
    }

    fn list(&self, name: &str) -> Result<Vec<Vec<u8>>> {
        match self.get(name) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => items.iter().map(decode).collect(),
            Some(_) => bail!("{name} is not a list"),
        }
    }

    fn kind(&self) -> Result<Kind> {
        let value = self.get("proofKind").context("proofKind is missing")?;
        (1..)
            .zip(KINDS)
            .find(|(number, (_, name))| value == number || value == name)
            .map(|(_, (kind, _))| kind)
            .ok_or_else(|| anyhow!("unknown proofKind {value}"))
    }
}

fn decode(value: &Value) -> Result<Vec<u8>> {
    Ok(BASE64.decode(value.as_str().context("expected a base64 string")?)?)
}

impl Request {
    pub fn new(proof_type: ProofType, miner: u64) -> Self {
        Self {
            proof_type,
            miner,
            sector: 0,
            partition_index: 0,
            vanilla_proof: Vec::new(),
            vanilla_proofs: Vec::new(),
            randomness: [0; 32],
            comm_r_old: [0; 32],
            comm_r_new: [0; 32],
            comm_d_new: [0; 32],
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read(path).with_context(|| format!("reading {}", path.display()))?;
        let fields = Fields(serde_json::from_slice(&text)?);
        Ok(Self {
            proof_type: ProofType {
                kind: fields.kind()?,
                number: fields.number("registeredProof")?,
            },
            miner: fields.number("minerId")?,
            sector: fields.number("sectorNumber")?,
            partition_index: fields.number("partitionIndex")?.try_into()?,
            vanilla_proof: fields.bytes("vanillaProof")?,
            vanilla_proofs: fields.list("vanillaProofs")?,
            randomness: fields.bytes32("randomness")?,
            comm_r_old: fields.bytes32("commROld")?,
            comm_r_new: fields.bytes32("commRNew")?,
            comm_d_new: fields.bytes32("commDNew")?,
        })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let kind = self.proof_type.kind;
        let mut message = json!({
            "proofKind": KINDS.iter().find(|(k, _)| *k == kind).map(|(_, name)| name),
            "registeredProof": self.proof_type.number.to_string(),
            "sectorSize": self.proof_type.sector_size().to_string(),
            "minerId": self.miner.to_string(),
            "sectorNumber": self.sector.to_string(),
            "partitionIndex": self.partition_index,
        });
        let mut set = |name: &str, bytes: &[u8]| message[name] = BASE64.encode(bytes).into();
        match kind {
            Kind::Porep => set("vanillaProof", &self.vanilla_proof),
            Kind::Wpost | Kind::Winning => set("randomness", &self.randomness),
            Kind::Snap => {
                set("commROld", &self.comm_r_old);
                set("commRNew", &self.comm_r_new);
                set("commDNew", &self.comm_d_new);
            }
        }
        if kind != Kind::Porep {
            let entries = self.vanilla_proofs.iter().map(|entry| BASE64.encode(entry));
            message["vanillaProofs"] = entries.collect();
        }
        fs::write(path, format!("{message:#}\n"))
            .with_context(|| format!("writing {}", path.display()))
    }
}
