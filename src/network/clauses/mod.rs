//! Clause learning, for finding feasible labellings and for beating the incumbent.

mod encoding;
mod sat;

use self::encoding::Encoding;
use self::sat::Verdict;
use crate::network::incumbent::Incumbent;
use crate::network::support::{Meter, Metered};
use crate::network::tuning::clauses::*;

/// Clause learning in two stages. The first only forbids entries: those that are infinite, then
/// those near the incumbent's costliest, which finds the labellings that avoid all large
/// penalties. When that fails, the second weighs every cost, and is complete.
#[derive(Default)]
pub struct Learner {
    encoding: Option<Encoding>,
    weighted: bool,
}

impl Learner {
    /// Whether the clauses fit in the room of `memory` table entries.
    pub fn fits(best: &Incumbent, memory: usize) -> bool {
        ROOM_PER_ENTRY * best.problem.network.size() <= memory.max(1 << 16)
    }

    /// Searches until the meter reads about `until`.
    pub fn advance(&mut self, best: &mut Incumbent, until: u64, meter: &mut Meter) -> Metered {
        let network = &best.problem.network;
        let mut ceiling = best.energy;
        if best.energy.is_finite() && !self.weighted {
            ceiling = network.terms(&best.labels).fold(0.0, f64::max) / 2.0;
            // Without a costliest entry that stands out, there is no large penalty to avoid.
            self.weighted = ceiling <= best.energy / 100.0;
            self.encoding.take_if(|encoding| self.weighted || encoding.ceiling > 2.0 * ceiling);
        }
        let encoding = match &mut self.encoding {
            Some(encoding) => encoding,
            empty => empty.insert(Encoding::new(
                network,
                if self.weighted { best.energy } else { ceiling },
                self.weighted,
                meter,
            )?),
        };
        let cutoff = best.cutoff(&encoding.ledger);
        let verdict = encoding.solve(cutoff, &best.labels, until, meter)?;
        match verdict {
            Verdict::Unfinished => return Ok(()),
            Verdict::Satisfied => {
                self.weighted |= !best.polish_and_offer(encoding.labels(), meter)?
            }
            Verdict::Unsatisfiable if encoding.weighted || best.energy.is_infinite() => {
                best.conclude(cutoff, &encoding.ledger)
            }
            Verdict::Unsatisfiable => self.weighted = true,
        }
        self.encoding.take_if(|encoding| !encoding.weighted);
        Ok(())
    }
}
