//! Counting sort.

/// Sorts `0..len` by `key`, which is below `keys`. Returns where each key starts, and the order.
pub fn group_by(len: usize, keys: usize, key: impl Fn(usize) -> u32) -> (Vec<u32>, Vec<u32>) {
    group_pairs(keys, (0..len).map(|item| (key(item) as usize, item as u32)))
}

/// Sorts items by their keys, which are below `keys`, and keeps the order of equal ones. Returns
/// where each key starts, and the items.
pub fn group_pairs<T: Copy + Default>(
    keys: usize,
    pairs: impl Iterator<Item = (usize, T)> + Clone,
) -> (Vec<u32>, Vec<T>) {
    let mut starts = vec![0; keys + 2];
    pairs.clone().for_each(|(key, _)| starts[key + 2] += 1);
    (2..keys + 2).for_each(|at| starts[at] += starts[at - 1]);
    let mut items = vec![T::default(); starts[keys + 1] as usize];
    pairs.for_each(|(key, item)| {
        items[starts[key + 1] as usize] = item;
        starts[key + 1] += 1;
    });
    starts.pop();
    (starts, items)
}
