//! Eliminating a whole network of any length in bounded memory.
//!
//! The turns are cut into segments. Where a segment's record does not fit, only the messages that
//! waited at its start are kept, and the way back takes its turns again from those.

use std::ops::Range;

use super::choices::Choices;
use super::eliminator::{Eliminator, Message, Record};
use super::plan::Plan;
use crate::network::support::{Meter, Metered};
use crate::network::tables::{Ledger, Network};

enum Segment<R> {
    Recorded(R),
    Dropped { turns: Range<usize>, waiting: Vec<Message> },
}

/// Takes a plan's turns segment by segment, and then hands out their records, last first.
pub struct Segments<R> {
    pub plan: Plan,
    eliminator: Eliminator,
    /// Those that have been eliminated but not yet handed out.
    segments: Vec<Segment<R>>,
    next_turn: usize,
    segment_bytes: usize,
    spare_bytes: usize,
}

impl<R: Record> Segments<R> {
    /// Keeps the record of one segment, and of others up to `spare_bytes`.
    pub fn new(plan: Plan, segment_bytes: usize, spare_bytes: usize) -> Self {
        let (eliminator, segments) = Default::default();
        Self { plan, eliminator, segments, next_turn: 0, segment_bytes, spare_bytes }
    }

    pub fn has_turns_left(&self) -> bool {
        self.next_turn < self.plan.nodes.len()
    }

    /// Takes the turns of the next segment.
    pub fn eliminate(
        &mut self,
        network: &Network,
        ledger: &mut Ledger,
        meter: &mut Meter,
    ) -> Metered {
        let (first, waiting) = (self.next_turn, self.eliminator.waiting.clone());
        let mut record = R::default();
        while self.has_turns_left() && record.bytes() < self.segment_bytes {
            let turn = self.next_turn;
            self.eliminator.take_turn(network, &self.plan, turn, &mut record, ledger, meter)?;
            self.next_turn += 1;
        }
        let keeps = record.bytes() <= self.spare_bytes || !self.has_turns_left();
        self.spare_bytes = self.spare_bytes.saturating_sub(record.bytes());
        self.segments.push(match keeps {
            true => Segment::Recorded(record),
            false => Segment::Dropped { turns: first..self.next_turn, waiting },
        });
        Ok(())
    }

    /// The record of the latest segment that has not been handed out.
    pub fn pop(&mut self, network: &Network, meter: &mut Meter) -> Metered<Option<R>> {
        match self.segments.pop() {
            None => Ok(None),
            Some(Segment::Recorded(record)) => Ok(Some(record)),
            Some(Segment::Dropped { turns, waiting }) => {
                // These turns are in the ledger already.
                let (mut record, ledger) = (R::default(), &mut Ledger::default());
                let Self { eliminator, plan, .. } = self;
                eliminator.waiting = waiting;
                for turn in turns {
                    eliminator.take_turn(network, plan, turn, &mut record, ledger, meter)?;
                }
                Ok(Some(record))
            }
        }
    }
}

/// The search for a network's optimum by such segments.
pub struct Checkpointed {
    segments: Segments<Choices>,
    /// Once [`advance`](Self::advance) has finished, its constant is the optimum, which the labels attain.
    pub ledger: Ledger,
    pub labels: Vec<u32>,
}

impl Checkpointed {
    /// Keeps the choices of one segment, and of others up to `spare_bytes`.
    pub fn new(plan: Plan, segment_bytes: usize, spare_bytes: usize) -> Self {
        Self {
            labels: vec![0; plan.nodes.len()],
            segments: Segments::new(plan, segment_bytes, spare_bytes),
            ledger: Ledger::default(),
        }
    }

    /// Eliminates or decodes one segment, and says whether all nodes now have their labels.
    pub fn advance(&mut self, network: &Network, meter: &mut Meter) -> Metered<bool> {
        let Self { segments, ledger, labels } = self;
        if segments.has_turns_left() {
            segments.eliminate(network, ledger, meter)?;
        }
        if !segments.has_turns_left()
            && let Some(choices) = segments.pop(network, meter)?
        {
            choices.decode(labels);
            meter.spend(choices.decoding_work())?;
        }
        Ok(segments.segments.is_empty())
    }
}
