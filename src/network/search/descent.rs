//! Depth-first AND/OR search under mini-bucket bounds, with a cache of solved subproblems.
//!
//! The search asks whether anything lies below a threshold, and raises the threshold when
//! nothing does. So it yields ever better bounds, and needs no good labelling to prune with.

use super::cache::{Answer, Cache};
use super::tree::Tree;
use crate::network::support::{Meter, Metered};

/// The state of a node on the current path. A node is on it at most once, so this is the stack.
#[derive(Clone, Copy, Default)]
struct Frame {
    key: Option<u128>,
    /// Only values below this are of interest. It is the best value once there is a best label.
    limit: f64,
    best: Option<u32>,
    /// The least bound of a label that failed.
    failed: f64,
    /// The current label's bound, with the children before `child` solved.
    total: f64,
    child: usize,
    began: u64,
}

/// How far a search has come.
pub enum Finding {
    Unfinished,
    /// Nothing lies below this.
    Bound(f64),
    /// The optimum and its labelling.
    Solved(f64, Vec<u32>),
}

pub struct Descent {
    tree: Tree,
    cache: Cache,
    frames: Vec<Frame>,
    /// The deepest node of an unfinished descent.
    current: Option<u32>,
    bound: f64,
    /// The threshold's next rise.
    step: f64,
    /// The work under the current threshold, and under the one before.
    work: u64,
    earlier_work: u64,
    /// Whether all costs are whole. So are the limits then, which keeps their differences exact.
    is_whole: bool,
}

impl Descent {
    /// A search whose cache takes at most the room of `memory` table entries.
    pub fn new(tree: Tree, memory: usize, is_whole: bool, meter: &mut Meter) -> Metered<Self> {
        Ok(Self {
            cache: Cache::new(memory, meter)?,
            frames: vec![Frame::default(); tree.labels.len()],
            current: None,
            bound: tree.bound(),
            step: 0.0,
            work: 0,
            earlier_work: 0,
            is_whole,
            tree,
        })
    }

    /// Searches for labellings below `cutoff` until the bound rises or the meter reads `until`.
    pub fn advance(&mut self, cutoff: f64, until: u64, meter: &mut Meter) -> Metered<Finding> {
        let root = self.tree.root();
        if self.current.is_none() {
            if self.step == 0.0 || self.step.is_infinite() {
                self.step = (cutoff - self.bound) / 64.0;
            }
            // A threshold just short of the cutoff would only have to be searched again.
            let reaches = self.bound + 1.5 * self.step >= cutoff;
            self.enter(
                root,
                None,
                if reaches { cutoff } else { (self.bound + self.step).max(self.bound.next_up()) },
                meter,
            )?;
        }
        let began = meter.spent();
        let answer = self.descend(root, until, meter)?;
        self.work += meter.spent() - began;
        Ok(match answer {
            None => Finding::Unfinished,
            Some(Answer { value, label: Some(_) }) => {
                Finding::Solved(value, self.recover(value, meter)?)
            }
            Some(Answer { value, label: None }) => {
                // Aim at descents that take three times the work of the one before.
                match self.work as f64 / self.earlier_work as f64 {
                    _ if self.earlier_work == 0 => {}
                    growth if growth < 2.0 => self.step *= 1.5,
                    growth if growth > 5.0 => self.step *= 0.7,
                    _ => {}
                }
                (self.bound, self.earlier_work, self.work) = (value, self.work, 0);
                Finding::Bound(value)
            }
        })
    }

    fn enter(&mut self, node: u32, key: Option<u128>, limit: f64, meter: &mut Meter) -> Metered {
        let began = meter.spent();
        self.frames[node as usize] = Frame {
            key,
            limit: if self.is_whole { limit.ceil() } else { limit },
            best: None,
            failed: f64::INFINITY,
            total: f64::INFINITY,
            child: 0,
            began,
        };
        self.current = Some(node);
        meter.spend(self.tree.expand(node))
    }

    /// Goes on until `top` is answered, or pauses when the meter reads `until`.
    fn descend(&mut self, top: u32, until: u64, meter: &mut Meter) -> Metered<Option<Answer>> {
        while let Some(node) = self.current.filter(|_| meter.spent() < until) {
            let frame = &mut self.frames[node as usize];
            if frame.total >= frame.limit {
                frame.failed = frame.failed.min(frame.total);
                (frame.total, frame.child) = (self.tree.take_best_label(node, frame.limit), 0);
                meter.spend(10 + self.tree.label_count(node))?;
                if frame.total >= frame.limit {
                    let value = if frame.best.is_some() {
                        frame.limit
                    } else {
                        frame.failed.min(frame.total)
                    };
                    let answer = Answer { value, label: frame.best };
                    if let Some(key) =
                        frame.key.filter(|_| answer.label.is_some() || self.tree.recurs(node))
                    {
                        self.cache.put(key, answer, meter.spent().saturating_sub(frame.began));
                    }
                    self.current = (node != top).then(|| self.tree.parent(node));
                    match self.current {
                        Some(parent) => self.absorb(parent, node, answer),
                        None => return Ok(Some(answer)),
                    }
                    continue;
                }
            }
            let Some(&child) = self.tree.open_children(node).get(frame.child) else {
                (frame.limit, frame.best) = (frame.total, Some(self.tree.labels[node as usize]));
                continue;
            };
            let limit = frame.limit - (frame.total - self.tree.estimate(child));
            let key = self.tree.key(child);
            let known = key.filter(|_| self.tree.recurs(child)).and_then(|key| self.cache.get(key));
            meter.spend(40)?;
            match known.filter(|answer| answer.label.is_some() || answer.value >= limit) {
                Some(answer) => self.absorb(node, child, answer),
                None => self.enter(child, key, limit, meter)?,
            }
        }
        Ok(None)
    }

    /// Replaces a child's estimate by its answer.
    fn absorb(&mut self, node: u32, child: u32, answer: Answer) {
        let frame = &mut self.frames[node as usize];
        frame.total = frame.total - self.tree.estimate(child) + answer.value;
        frame.child += 1;
        if answer.label.is_none() {
            // The child failed at its share of the limit, whatever rounding says.
            frame.total = frame.total.max(frame.limit);
        }
    }

    /// Reads off the labelling of value `optimum`, solving again what the cache has lost.
    fn recover(&mut self, optimum: f64, meter: &mut Meter) -> Metered<Vec<u32>> {
        // How far the subproblems still open lie above their estimates, all together.
        let mut slack = optimum - self.tree.bound();
        for node in self.tree.top_down() {
            let estimate = self.tree.estimate(node);
            let key = self.tree.key(node);
            let mut label = key.and_then(|key| self.cache.get(key)?.label);
            if self.tree.is_open(node) {
                for limit in [estimate + slack + 1e-9 * optimum + f64::MIN_POSITIVE, f64::INFINITY]
                {
                    if label.is_none() {
                        self.enter(node, key, limit, meter)?;
                        label =
                            self.descend(node, u64::MAX, meter)?.and_then(|answer| answer.label);
                    }
                }
            }
            meter.spend(self.tree.expand(node))?;
            let total = match label {
                Some(label) => self.tree.take_label(node, label),
                None => self.tree.take_best_label(node, f64::INFINITY),
            };
            slack -= total - estimate;
        }
        Ok(self.tree.labels[..self.tree.root() as usize].to_vec())
    }
}
