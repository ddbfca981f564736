//! The C1 of a synthetic PoRep without the 2^18 openings that the reference first stores.
//!
//! At 8 MiB those take about 9 GB, and a C1 holds two of them. An opening depends only on its
//! node, so an interactive C1 whose seed leads to that node holds the same one.

use anyhow::{bail, Context, Result};
use filecoin_proofs::{
    as_safe_commitment, parameters::setup_params, PoRepConfig, SealCommitPhase1Output,
    SectorShapeBase as Shape,
};
use storage_proofs_porep::stacked::Challenges;

type C1 = SealCommitPhase1Output<Shape>;

/// `commit` is the reference's `seal_commit_phase1` of one sector, given a configuration and a seed.
pub fn from_challenged_nodes(
    config: &PoRepConfig,
    seed: [u8; 32],
    commit: impl Fn(&PoRepConfig, [u8; 32]) -> Result<C1>,
) -> Result<C1> {
    let setup = setup_params(config)?;
    let Challenges::Synth(challenges) = &setup.challenges else {
        bail!("this proof type is not synthetic");
    };
    let interactive = PoRepConfig {
        api_features: vec![],
        ..config.clone()
    };
    let Challenges::Interactive(first) = Challenges::new_interactive(1) else {
        unreachable!("the reference exports this type only through its variant");
    };
    let mut c1 = commit(&interactive, seed)?;
    let replica_id = c1.replica_id;
    let comm_r = as_safe_commitment(&c1.comm_r, "comm_r")?;

    let seed_for = |node| {
        (1..=u32::MAX)
            .map(|number| {
                let mut candidate = [0; 32];
                candidate[..4].copy_from_slice(&number.to_le_bytes());
                candidate
            })
            .find(|candidate| first.derive(setup.nodes, &replica_id, candidate, 0) == [node])
            .with_context(|| format!("no seed leads to node {node}"))
    };
    for (k, partition) in (0..).zip(&mut c1.vanilla_proofs) {
        partition.clear();
        for node in challenges.derive(setup.nodes, &replica_id, &comm_r, &seed, k) {
            let mut openings = commit(&interactive, seed_for(node)?)?.vanilla_proofs;
            partition.push(openings[0].swap_remove(0));
        }
    }
    Ok(c1)
}
