//! Integer files are solved exactly, or refused.

use hypermrf::{Options, Status};

use super::*;

fn solve(text: &str) -> (Status, Vec<u32>) {
    let solution = read("m.wcsp", text).unwrap().solve(&Options::default()).unwrap();
    (solution.status, solution.labels.into_iter().collect())
}

#[test]
fn a_constant_inside_a_table_hides_no_cost() {
    for base in [10_u64.pow(15), 10_u64.pow(17), (1 << 62) + 1] {
        let [one, two, three] = [1, 2, 3].map(|cost| base + cost);
        let text = format!("w 2 2 1 {} 2 2 2 0 1 {three} 2 0 0 {two} 1 1 {one}", u64::MAX);
        assert_eq!(solve(&text), (Status::Optimal, vec![1, 1]));
    }
}

#[test]
fn a_bound_is_applied_before_any_rounding() {
    for cost in [1_u64 << 53, (1 << 60) + 1] {
        let text = |bound| format!("w 1 2 2 {bound} 2 0 {cost} 0 1 0 1 1 1 0");
        assert_eq!(solve(&text(cost + 1)), (Status::Optimal, vec![1]));
        assert_eq!(solve(&text(cost)).0, Status::Infeasible);
    }
}

#[test]
fn sums_that_would_be_rounded_are_refused() {
    let half = 1_u64 << 52;
    let text =
        |bound: u64, cost: u64| format!("w 2 2 2 {bound} 2 2 1 0 0 1 1 {half} 1 1 0 1 1 {cost}");
    assert_eq!(
        energy(&read("m.wcsp", text(u64::MAX, half - 1)).unwrap(), &[1, 1]) as u64,
        2 * half - 1
    );
    assert_refused(read("m.wcsp", text(u64::MAX, half + 1)), "only sums up to 2^53 are exact");
    // A bound that forbids the large sums, or a common power of two, makes them exact again.
    assert_eq!(energy(&read("m.wcsp", text(2 * half, half + 1)).unwrap(), &[1, 1]), INF);
    assert_eq!(
        energy(&read("m.wcsp", text(u64::MAX, 9 * half)).unwrap(), &[1, 1]) as u64,
        10 * half
    );

    assert_refused(
        read("m.wcsp", "w 1 1 1 9999999999999999999999 1 0 99999999999999999999 0"),
        "exact",
    );
    assert_refused(read("m.wcnf", format!("{} 1 0\n", 4 * half + 1)), "exact");
    assert_refused(read("m.cfn", "{{p <9000.000000000000} [2] [{[0] [0 8000]}]}"), "exact");
}

#[test]
fn the_bound_that_toulbar2_writes_for_none_forbids_despite_negative_costs() {
    let text = "{{p <5124095576030429.00} [2] [{[0] [3.5 5124095576030429.00]} {[] [-2]}]}";
    assert_energies(&read("m.cfn", text).unwrap(), &[2], |x| [1.5, INF][x[0] as usize]);
}
