//! Models of images: costs from a classifier's scores, and terms from an image or from examples.

mod boxes;
pub mod exemplars;
pub mod image;
pub mod pixels;
pub mod resolution;
pub mod scores;
pub mod smoothing;

/// All of `0..len`, or `limit` of them by the golden ratio, which falls in step with no grid.
pub fn spread(len: usize, limit: usize) -> impl Iterator<Item = usize> {
    let scattered =
        move |index| ((index as f64 * 0.618_033_988_749_895).fract() * len as f64) as usize;
    (0..len.min(limit)).map(move |index| if len <= limit { index } else { scattered(index) })
}
