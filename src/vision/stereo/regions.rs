//! Colour segments, by Felzenszwalb and Huttenlocher's method (2004).

use super::view::{Map, View};
use crate::base::error::Result;
use crate::base::group::group_by;
use crate::base::memory;
use crate::base::sets::Sets;

/// Colour differences are sorted by counting, in this many steps of `1 / STEPS` each.
const STEPS: usize = 2048;

/// Each pixel's region, counted from 0.
pub struct Regions {
    pub ids: Map<u32>,
    pub count: usize,
}

/// The edges between neighbours, by rising difference in colour.
pub struct Graph {
    differences: Map<[u16; 2]>,
    /// Twice an edge's first pixel, plus 1 if it runs along the row.
    order: Vec<u32>,
}

impl Graph {
    pub fn new(view: &View) -> Result<Self> {
        let blur = |view: &View, (down, right): (isize, isize)| {
            view.like(|y, x| {
                let [a, b, c] = [-1, 0, 1].map(|step| view.near(y, x, (step * down, step * right)));
                [0, 1, 2].map(|k| (a[k] + 4.0 * b[k] + c[k]) / 6.0)
            })
        };
        let view = blur(&blur(view, (1, 0))?, (0, 1))?;
        let differences = view.like(|y, x| {
            [(1, 0), (0, 1)].map(|step| {
                let (own, other) = (view.at(y, x), view.near(y, x, step));
                let distance = (0..3).map(|k| (own[k] - other[k]).powi(2)).sum::<f32>().sqrt();
                let is_edge =
                    y + (step.0 as usize) < view.height && x + (step.1 as usize) < view.width;
                if is_edge {
                    ((distance * STEPS as f32) as usize).min(STEPS - 1) as u16
                } else {
                    STEPS as u16
                }
            })
        })?;
        let keys = differences.items.as_flattened();
        memory::check_fits("the image's edges", 4.0 * keys.len() as f64)?;
        let (starts, mut order) = group_by(keys.len(), STEPS + 1, |edge| keys[edge].into());
        order.truncate(starts[STEPS] as usize);
        Ok(Self { differences, order })
    }

    /// A greater `scale`, in 255ths of the colours' range, gives larger regions.
    pub fn regions(&self, scale: f32) -> Result<Regions> {
        let Map { height, width, ref items } = self.differences;
        let (slack, smallest) = (scale / 255.0 * STEPS as f32, (scale as u32 / 2).max(20));
        let mut sets = Sets::new(items.len())?;
        // Each region's size, and the greatest difference over which it still joins another.
        let mut regions = memory::reserved("the regions", items.len())?;
        regions.resize(items.len(), (1, slack));
        let mut borders = memory::reserved("the regions", self.order.len())?;
        let ends = |sets: &mut Sets, edge: u32| {
            let first = edge as usize / 2;
            (sets.find(first), sets.find(first + if edge % 2 == 1 { 1 } else { width }))
        };
        for &edge in &self.order {
            let ((a, b), difference) =
                (ends(&mut sets, edge), f32::from(items.as_flattened()[edge as usize]));
            if a != b && difference < regions[a].1.min(regions[b].1) {
                let size = regions[a].0 + regions[b].0;
                regions[sets.join(a, b)] = (size, difference + slack / size as f32);
            } else if a != b {
                borders.push(edge);
            }
        }
        for edge in borders {
            let (a, b) = ends(&mut sets, edge);
            if a != b && regions[a].0.min(regions[b].0) < smallest {
                regions[sets.join(a, b)].0 = regions[a].0 + regions[b].0;
            }
        }
        // A pixel's parent comes before it, and so has its number already.
        let (mut ids, mut count) = (sets.into_parents(), 0);
        for pixel in 0..ids.len() {
            let parent = ids[pixel] as usize;
            (ids[pixel], count) =
                if parent == pixel { (count, count + 1) } else { (ids[parent], count) };
        }
        Ok(Regions { ids: Map { height, width, items: ids }, count: count as usize })
    }
}
