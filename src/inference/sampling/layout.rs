//! Cutting the lines of a grid into strips, each of which can be sampled exactly given the rest.
//!
//! A Potts or Pⁿ Potts clique may have several members in a strip if they follow each other: given
//! the rest, it rewards a run of one label. Any other clique has at most one member in a strip.

use std::mem::replace;

use crate::base::error::Result;
use crate::base::memory::{check_fits, zeroed};
use crate::base::threads::Interrupt;
use crate::inference::conditionals::is_tallied;
use crate::inference::messages::weigh_unary;
use crate::inference::query::has_index;
use crate::model::Model;
use crate::model::incidence::Incidence;
use crate::model::potential::Structure;
use crate::network::sums::{Meter, Metered};

/// The longest run that a clique may reward, and the most that a node's cliques may reward in all.
/// Their product keeps the weights along a run within the range of `f64`.
const LONGEST_RUN: usize = 6;
const MOST_REWARD: f64 = 100.0;

/// A node of a strip. Its links and other cliques begin where those of the site before end.
#[derive(Clone, Copy, Default)]
pub struct Site {
    pub node: u32,
    pub links: usize,
    pub others: usize,
}

/// A clique that rewards a run that ends at some site.
#[derive(Clone, Copy)]
pub struct Link {
    /// Where its weights are: one for each label, or one for all if `stride` is 0.
    pub weights: usize,
    pub stride: u8,
    pub run: u8,
    /// How many of its members are outside the strip.
    pub outside: u8,
}

/// The strips along one axis.
#[derive(Default)]
pub struct Strips {
    /// The first is no node's.
    pub sites: Vec<Site>,
    /// Where each strip ends among the sites.
    pub ends: Vec<usize>,
    pub links: Vec<Link>,
    pub outside: Vec<u32>,
    /// Terms and cliques.
    pub others: Vec<(u32, u32)>,
    pub longest_run: usize,
}

pub struct Layout<'a> {
    pub model: &'a Model,
    pub incidence: Incidence<'a>,
    /// The number of labels, made even so that rows fill vectors.
    pub width: usize,
    /// A row of weights for each node.
    pub unary: Vec<f64>,
    pub weights: Vec<f64>,
    pub axes: Vec<Strips>,
}

impl<'a> Layout<'a> {
    /// `degrees` are the numbers of cliques at the nodes. Returns nothing if interrupted.
    pub fn new(model: &'a Model, degrees: &[u32], interrupt: &Interrupt) -> Result<Option<Self>> {
        if !has_index(model, interrupt)? {
            return Ok(None);
        }
        let meter = &mut Meter::new(interrupt, u64::MAX);
        let memberships: usize = degrees.iter().map(|&degree| degree as usize).sum();
        let entries = (memberships + degrees.len()) * model.shape().len();
        check_fits("the sampler", 64.0 * entries as f64)?;
        let width = model.labels().next_multiple_of(2);
        let unary = zeroed("the sampler", model.node_count() * width)?;
        let (incidence, weights, axes) = (model.incidence(), Vec::new(), Vec::new());
        let mut layout = Self { model, incidence, width, unary, weights, axes };
        let marks = model.terms.iter().map(|term| zeroed("the sampler", term.cliques.count()));
        let mut marks = marks.collect::<Result<Vec<Vec<Mark>>>>()?;
        Ok(layout.fill(degrees, &mut marks, meter).ok().map(|()| layout))
    }

    /// What a chain takes for the sums along its longest strip.
    pub fn strip_bytes(&self) -> usize {
        let entries = |strips: &Strips| {
            let lengths = strips.ends.iter().scan(0, |start, &end| Some(end - replace(start, end)));
            lengths.max().unwrap_or(0) * strips.longest_run.max(2) * self.width
        };
        4 * size_of::<f64>() * self.axes.iter().map(entries).max().unwrap_or(0)
    }

    fn fill(&mut self, degrees: &[u32], marks: &mut [Vec<Mark>], meter: &mut Meter) -> Metered {
        let (model, shape) = (self.model, self.model.shape());
        for (row, node) in self.unary.chunks_mut(self.width).zip(0..) {
            meter.spend(5 * row.len())?;
            weigh_unary(model, node, row);
        }
        for (index, marks) in marks.iter_mut().enumerate() {
            self.weigh(index, degrees, marks, meter)?;
        }
        let is_long = |&axis: &usize| shape[axis] > 1 || axis + 1 == shape.len();
        for axis in (model.batch_axes()..shape.len()).rev().filter(is_long) {
            let strips = self.cut(axis, marks, meter)?;
            if self.axes.is_empty() || strips.longest_run > 1 {
                self.axes.push(strips);
            }
        }
        Ok(())
    }

    /// Stores the weights of the rewards of a term's cliques, where they can be links.
    fn weigh(
        &mut self,
        index: usize,
        degrees: &[u32],
        marks: &mut [Mark],
        meter: &mut Meter,
    ) -> Metered {
        let (term, mut buffer) = (&self.model.terms[index], Vec::new());
        let (mut rewards, mut last) = (Vec::new(), Vec::new());
        let is_small = !is_tallied(term);
        let is_used = |&clique: &usize| is_small && term.weights.at(clique) != 0.0;
        for clique in (0..marks.len()).filter(is_used) {
            let weight = term.weights.at(clique);
            rewards.clear();
            match term.structure() {
                Structure::Potts(it) => rewards.push(weight * it.penalty.at(clique)),
                Structure::PnPotts(it) => {
                    let costs = it.costs.row(clique).iter();
                    rewards.extend(costs.map(|cost| weight * (it.default.at(clique) - cost)));
                }
                _ => break,
            }
            let members = term.cliques.members(clique, &mut buffer);
            meter.spend(20 + 5 * rewards.len() + members.len())?;
            let degree = members.iter().map(|&node| degrees[node as usize]).max().unwrap_or(1);
            if rewards.iter().all(|reward| reward.abs() * f64::from(degree) <= MOST_REWARD) {
                if rewards != last {
                    self.weights.extend(rewards.iter().map(|reward| reward.exp()));
                    last.clone_from(&rewards);
                }
                marks[clique][WEIGHTS] = self.weights.len() - rewards.len() + 1;
            }
        }
        Ok(())
    }

    fn cut(&self, axis: usize, marks: &mut [Vec<Mark>], meter: &mut Meter) -> Metered<Strips> {
        let (model, shape) = (self.model, self.model.shape());
        let (length, stride) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        let mut strips = Strips { sites: vec![Site::default()], ..Strips::default() };
        let (mut strip, mut cliques) = (Vec::new(), Vec::new());
        marks.iter_mut().flatten().for_each(|mark| mark[SITE] = 0);
        for line in 0..model.node_count() / length.max(1) {
            let first = line / stride * stride * length + line % stride;
            for node in (0..length).map(|step| (first + step * stride) as u32) {
                if model.nodes.is_masked(node) {
                    continue;
                }
                let start = cliques.len();
                self.incidence.around(node, |term, clique| cliques.push((term, clique, node)));
                meter.spend(40 + 40 * (cliques.len() - start))?;
                let (begun, site) = (strips.sites.len(), strips.sites.len() + strip.len());
                let shared = cliques[start..].iter().map(|&(term, clique, _)| marks[term][clique]);
                let mut shared = shared.filter(|mark| mark[SITE] >= begun).peekable();
                let goes_on = shared.peek().is_some()
                    && shared.all(|mark| {
                        mark[WEIGHTS] > 0 && mark[SITE] + 1 == site && mark[RUN] < LONGEST_RUN
                    });
                if !goes_on {
                    self.close(&mut strips, &strip, &cliques[..start], marks);
                    strip.clear();
                    cliques.drain(..start);
                }
                for &(term, clique, _) in &cliques[if goes_on { start } else { 0 }..] {
                    let mark = &mut marks[term][clique];
                    mark[RUN] = if mark[SITE] >= strips.sites.len() { mark[RUN] + 1 } else { 1 };
                    mark[SITE] = site;
                }
                strip.push(node);
            }
            self.close(&mut strips, &strip, &cliques, marks);
            strip.clear();
            cliques.clear();
        }
        Ok(strips)
    }

    /// Files a strip, given the cliques at each of its nodes.
    fn close(
        &self,
        strips: &mut Strips,
        strip: &[u32],
        cliques: &[(usize, usize, u32)],
        marks: &[Vec<Mark>],
    ) {
        let (mut cliques, mut buffer) = (cliques.iter().peekable(), Vec::new());
        for (step, &node) in strip.iter().enumerate() {
            while let Some(&(index, clique, _)) = cliques.next_if(|clique| clique.2 == node) {
                let (term, mark) = (&self.model.terms[index], marks[index][clique]);
                if mark[WEIGHTS] == 0 {
                    strips.others.push((index as u32, clique as u32));
                } else if mark[SITE] == strips.sites.len() {
                    let (run, members) = (mark[RUN], term.cliques.members(clique, &mut buffer));
                    let inside = &strip[step + 1 - run..=step];
                    strips.outside.extend(members.iter().filter(|node| !inside.contains(node)));
                    strips.links.push(Link {
                        weights: mark[WEIGHTS] - 1,
                        stride: matches!(term.structure(), Structure::PnPotts(_)).into(),
                        run: run as u8,
                        outside: (members.len() - run) as u8,
                    });
                    strips.longest_run = strips.longest_run.max(run);
                }
            }
            strips.sites.push(Site {
                node,
                links: strips.links.len(),
                others: strips.others.len(),
            });
        }
        strips.ends.extend((!strip.is_empty()).then_some(strips.sites.len()));
    }
}

/// For a clique: one more than where its weights are, or 0 if it is no link; the latest site that
/// it holds; and how many sites of that site's strip it holds.
type Mark = [usize; 3];
const WEIGHTS: usize = 0;
const SITE: usize = 1;
const RUN: usize = 2;
