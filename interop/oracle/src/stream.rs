//! A constraint system that stores no rows: it hashes them, or writes out the witness.

use std::io::Write;

use bellpepper_core::{ConstraintSystem, Index, LinearCombination, SynthesisError, Variable};
use blstrs::Scalar as Fr;
use ff::Field;
use sha2::{Digest, Sha256};

const INPUT_FLAG: u32 = 0x8000_0000;
const IN_A: u8 = 1;
const IN_B: u8 = 2;

type Combination = LinearCombination<Fr>;

/// Hashes rows as src/r1cs/digest.h defines, and notes which aux variables A and B use.
#[derive(Default)]
pub struct RowDigest {
    hasher: Sha256,
    pending: Vec<u8>,
    usage: Vec<u8>,
    rows: u64,
}

impl RowDigest {
    fn add_row(&mut self, a: &Combination, b: &Combination, c: &Combination) {
        self.add_combination(a, IN_A);
        self.add_combination(b, IN_B);
        self.add_combination(c, 0);
        self.rows += 1;
        if self.pending.len() >= 1 << 15 {
            self.hasher.update(&self.pending);
            self.pending.clear();
        }
    }

    fn add_combination(&mut self, combination: &Combination, mark: u8) {
        let start = self.pending.len();
        self.pending.extend_from_slice(&[0; 4]);
        let aux = combination.iter_aux().map(|(i, k)| (*i as u32, k));
        let inputs = combination.iter_inputs();
        let inputs = inputs.map(|(i, k)| (*i as u32 | INPUT_FLAG, k));
        let mut count = 0u32;
        let mut previous = None;
        for (code, coefficient) in aux.chain(inputs) {
            assert!(previous < Some(code), "terms come merged and sorted");
            previous = Some(code);
            let bytes = coefficient.to_bytes_le();
            if bytes == [0; 32] {
                continue;
            }
            if code < INPUT_FLAG {
                self.usage[code as usize] |= mark;
            }
            self.pending.extend_from_slice(&code.to_le_bytes());
            self.pending.extend_from_slice(&bytes);
            count += 1;
        }
        self.pending[start..start + 4].copy_from_slice(&count.to_le_bytes());
    }

    /// Appends the input rows and the totals. Returns the columns of expected/circuits.tsv.
    fn finish(mut self, inputs: usize) -> String {
        let empty = Combination::zero();
        for i in 0..inputs {
            let input = Combination::from_variable(Variable(Index::Input(i)));
            self.add_row(&input, &empty, &empty);
        }
        let aux = self.usage.len();
        self.hasher.update(&self.pending);
        for total in [self.rows, inputs as u64, aux as u64] {
            self.hasher.update(total.to_le_bytes());
        }
        let used = |mark| self.usage.iter().filter(|u| *u & mark != 0).count();
        let (in_a, in_b) = (used(IN_A), used(IN_B));
        let digest = hex::encode(self.hasher.finalize());
        format!("{}\t{inputs}\t{aux}\t{in_a}\t{in_b}\t{digest}", self.rows)
    }
}

pub enum Mode<'a> {
    Rows(Box<RowDigest>),
    /// Writes each aux value as it is allocated.
    Values(&'a mut (dyn Write + Send)),
}

/// One type serves both modes, so that each circuit is compiled once.
pub struct Stream<'a> {
    mode: Mode<'a>,
    aux: usize,
    /// The constant, then the inputs allocated so far (all zero when hashing rows).
    pub inputs: Vec<Fr>,
}

impl<'a> Stream<'a> {
    pub fn with_mode(mode: Mode<'a>) -> Self {
        Self {
            mode,
            aux: 0,
            inputs: vec![Fr::ONE],
        }
    }

    pub fn into_summary(self) -> Option<String> {
        match self.mode {
            Mode::Rows(digest) => Some(digest.finish(self.inputs.len())),
            Mode::Values(_) => None,
        }
    }
}

impl ConstraintSystem<Fr> for Stream<'_> {
    type Root = Self;

    fn alloc<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<Fr, SynthesisError>,
    {
        match &mut self.mode {
            Mode::Rows(digest) => digest.usage.push(0),
            Mode::Values(out) => out.write_all(&value()?.to_bytes_le())?,
        }
        self.aux += 1;
        Ok(Variable(Index::Aux(self.aux - 1)))
    }

    fn alloc_input<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<Fr, SynthesisError>,
    {
        self.inputs.push(match self.mode {
            Mode::Rows(_) => Fr::ZERO,
            Mode::Values(_) => value()?,
        });
        Ok(Variable(Index::Input(self.inputs.len() - 1)))
    }

    fn enforce<A, AR, LA, LB, LC>(&mut self, _: A, a: LA, b: LB, c: LC)
    where
        LA: FnOnce(Combination) -> Combination,
        LB: FnOnce(Combination) -> Combination,
        LC: FnOnce(Combination) -> Combination,
    {
        if let Mode::Rows(digest) = &mut self.mode {
            let zero = Combination::zero;
            digest.add_row(&a(zero()), &b(zero()), &c(zero()));
        }
    }

    fn push_namespace<NR, N>(&mut self, _: N) {}

    fn pop_namespace(&mut self) {}

    fn get_root(&mut self) -> &mut Self {
        self
    }
}
