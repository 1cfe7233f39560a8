//! Indexing consecutive entries. Most share their traits, so each combination is kept once.

use foldhash::HashMap;
use outlay_api::{
    Refusal, Result,
    internal::{Postings, Segment, Traits},
    time::Micros,
    v1::Entry,
};
use prost::Message;

use super::traits;
use crate::entry;

#[derive(Default)]
pub struct SegmentBuilder {
    /// Without its traits, which are, encoded, the keys of `places`.
    segment: Segment,
    places: HashMap<Vec<u8>, u32>,
    time: Micros,
    scratch: Traits,
    key: Vec<u8>,
}

impl SegmentBuilder {
    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        let figures = traits::read(entry, &mut self.scratch)?;
        self.key.clear();
        self.scratch.encode(&mut self.key).map_err(Refusal::internal)?;
        let place = match self.places.get(&self.key) {
            Some(&place) => place,
            None => {
                let place = self.places.len().try_into().map_err(Refusal::internal)?;
                *self.places.entry(self.key.clone()).or_insert(place)
            }
        };
        let (segment, time) = (&mut self.segment, entry::time(entry));
        if segment.places.is_empty() {
            segment.first = entry.sequence;
        }
        segment.places.push(place);
        segment.intervals.push(time - std::mem::replace(&mut self.time, time));
        segment.amounts.push(figures.amount);
        segment.paid.push(figures.paid - if self.scratch.is_payment { figures.amount } else { 0 });
        Ok(())
    }

    /// How many combinations it has. Writing it takes about as many rows.
    pub fn variety(&self) -> usize {
        self.places.len()
    }

    pub fn into_segment(self) -> Result<Segment> {
        let mut traits: Vec<_> = self.places.into_iter().collect();
        traits.sort_unstable_by_key(|&(_, place)| place);
        let traits =
            traits.iter().map(|(key, _)| Traits::decode(&**key).map_err(Refusal::internal));
        Ok(Segment { traits: traits.collect::<Result<_>>()?, ..self.segment })
    }

    /// The name of each term in a segment, with the encoded list of the entries that have it.
    pub fn postings(segment: &Segment) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        const MAGNITUDES: u32 = 64;
        let mut names: Vec<_> = (0..MAGNITUDES).map(traits::magnitude_name).collect();
        let (mut numbers, mut terms) = (HashMap::default(), Vec::new());
        for traits in &segment.traits {
            let number = |term| {
                *numbers.entry(term).or_insert_with_key(|term| {
                    names.push(traits::name(term));
                    names.len() - 1
                })
            };
            terms.push((
                traits.state != 0,
                traits::terms(traits).into_iter().map(number).collect::<Vec<_>>(),
            ));
        }
        let index = |number: u32| usize::try_from(number).map_err(Refusal::internal);
        let mut lists = vec![(0, Postings::default()); names.len()];
        for ((&place, &amount), distance) in
            segment.places.iter().zip(&segment.amounts).rev().zip(0..)
        {
            let (is_step, terms) = &terms[index(place)?];
            for &number in terms.iter().chain(is_step.then_some(&index(traits::magnitude(amount))?))
            {
                let (reached, list) = &mut lists[number];
                list.gaps.push(distance - std::mem::replace(reached, distance));
            }
        }
        let lists = names.into_iter().zip(lists).filter(|(_, (_, list))| !list.gaps.is_empty());
        Ok(lists.map(|(name, (_, list))| (name, list.encode_to_vec())).collect())
    }
}

/// The sequences in a list of the segment that ends at `last`, the latest first.
pub fn read_postings(last: i64, encoded: &[u8]) -> Result<impl Iterator<Item = i64> + use<>> {
    let gaps = Postings::decode(encoded).map_err(Refusal::internal)?.gaps.into_iter();
    Ok(gaps.scan(last, |sequence, gap| {
        *sequence -= i64::from(gap);
        Some(*sequence)
    }))
}
