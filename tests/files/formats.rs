//! BIF, CFN and clauses. The Python tests compare them with the tools that define them.

use super::*;

fn bif_energy(x: &[u32]) -> f64 {
    let [rain, grass, cafe] = [0, 1, 2].map(|variable| x[variable] as usize);
    let wet = match (cafe, rain) {
        (1, 0) => [0.1, 0.2, 0.7],
        (0, 1) => [0.1, 0.6, 0.3],
        _ => [0.5, 0.5, 0.0],
    };
    -f64::ln([0.2, 0.8][rain] * wet[grass] * [[0.4, 0.6], [0.9, 0.1]][rain][cafe])
}

fn cfn_energy(x: &[u32]) -> f64 {
    let [a, b, c] = [0, 1, 2].map(|variable| x[variable] as usize);
    let (later, sparse) = ([[1.0, 2.5], [3.0, 9.75]], [[-1.5, 0.25], [0.25, INF]]);
    let total = later[b][c] + sparse[c][b] + later[c][b] + if a == b { 0.7 } else { 0.0 };
    if total < 9.5 { total } else { INF }
}

#[test]
fn bif_with_its_names() {
    let mut model = read("m.bif", BIF).unwrap();
    assert_energies(&model, &[2, 3, 2], bif_energy);
    assert_eq!(model.names().unwrap(), ["rain", "wet grass", "café"]);
    assert_eq!(model.label_names().unwrap()[1], ["not at all", "<5", "a/lot"]);
    assert_refused(model.observe([("rain", "no"), ("café", "ajar")]), "only open, shut");
    model.observe([("café", "shut")]).unwrap();
    assert_energies(&model, &[2, 3, 2], |x| if x[2] == 1 { bif_energy(x) } else { INF });
}

#[test]
fn cfn_with_its_names() {
    let model = read("m.cfn", CFN).unwrap();
    assert_energies(&model, &[3, 2, 2], cfn_energy);
    assert_eq!(model.names().unwrap(), ["café", "b", "c"]);
    assert_eq!(model.label_names().unwrap()[1..], [["0", "1"], ["1", "0"]]);
}

#[test]
fn a_maximum_is_minus_the_least_energy() {
    let model = read("m.cfn", "{{p >-5.0} [4] [{[0] [1.5 -4.9 -5 -inf]}]}").unwrap();
    assert_energies(&model, &[4], |x| [-1.5, 4.9, INF, INF][x[0] as usize]);
    assert_eq!(model.names(), None);
}

#[test]
fn quotes_and_comments_across_the_edge_of_the_window() {
    for (name, text, expected) in
        [("m.bif", BIF, bif_energy as fn(&[u32]) -> f64), ("m.cfn", CFN, cfn_energy)]
    {
        for padding in (1 << 16) - 300..=1 << 16 {
            let model = read(name, " ".repeat(padding) + text).unwrap();
            assert_energies(&model, &[2, 2, 2], expected);
        }
    }
}

#[test]
fn json_without_any_space() {
    let costs = Vec::from_iter((0..30_000).map(|cost| cost.to_string())).join(",");
    let model = read("m.cfn", format!("{{[p,<99999],[30000],[[[0],[{costs}]]]}}")).unwrap();
    assert_energies(&model, &[30_000], |x| x[0].into());
}

#[test]
fn a_hard_alldiff_is_one_potential() {
    let model = read("m.wcsp", "w 3 3 1 9 3 3 3 3 0 1 2 -1 salldiff var 9").unwrap();
    assert_eq!(model.terms().collect::<Vec<_>>(), [("AllDifferent", 1)]);
}

#[test]
fn clauses_with_and_without_a_header() {
    let expected = |x: &[u32]| match x {
        [0, 0, ..] => INF,
        [0, 1, 0, 1] => 5.0,
        _ => 3.0 * f64::from(x[0]),
    };
    for text in [WCNF, &WCNF.replace("p wcnf 4 4 9\n9", "h")] {
        assert_energies(&read("m.wcnf", text).unwrap(), &[2; 4], expected);
    }
    let model = read("m.cnf", "p cnf 2 2\n1\n2 0 -1 0\n%\n0\n").unwrap();
    assert_energies(&model, &[2, 2], |x| f64::from(x != [0, 1]));
}

#[test]
fn malformed_files() {
    let cases = [
        ("m.bif", BIF, "[ 2 ]", "[ 3 ]", "line 4: expected 3 names, but found 2"),
        ("m.bif", BIF, "yes, no", "yes, yes", "line 4: two states are named \"yes\""),
        ("m.bif", BIF, "0.2, 0.8", "0,2, 0,8", "line 9: expected \";\""),
        ("m.bif", BIF, "(shut, yes)", "(yes, shut)", "line 11: café has no state \"yes\""),
        ("m.bif", BIF, "(open, no)", "(shut, yes)", "line 13: wet grass has this row already"),
        ("m.bif", BIF, "default 0.5 0.5 0;", "", "line 14: the table of wet grass lacks 2 of"),
        ("m.bif", BIF, "0.4 0.9 0.6", "0.4 0.6 0.9", "line 15: the table of café does not sum"),
        ("m.bif", BIF, "probability ( rain )", "//", "expected the probabilities of rain"),
        ("m.bif", BIF, "\"shut\"", "\"shut", "line 8: a quote is not closed"),
        ("m.cfn", CFN, "<9.50", "9.50", "line 2: expected a bound such as"),
        ("m.cfn", CFN, "b: 2", "b: -2", "line 3: variable b has a negative label count"),
        ("m.cfn", CFN, "[b c]", "[b d]", "line 5: expected a variable in the scope of function"),
        ("m.cfn", CFN, "[b c]", "[0 c]", "line 5: the scope must have the label counts"),
        ("m.cfn", CFN, "costs: later", "costs: never", "line 5: no table after this one"),
        ("m.cfn", CFN, ", 9.75", "", "line 7: expected one of the 4 costs of function later"),
        ("m.cfn", CFN, "2.5\"", "2,5\"", "line 7: expected one of the 4 costs"),
        ("m.cfn", CFN, "salldiff", "wregular", "line 8: the global function \"wregular\" is not"),
        ("m.cfn", CFN, "salldiff", "sgcc", "line 8: the global function \"sgcc\" is not"),
        ("m.wcnf", WCNF, "3 -1", "3 -5", "line 4: expected a literal of clause 2 (within ±4)"),
        ("m.wcnf", WCNF, "3 -1", "3.5 -1", "line 4: expected h or the weight of clause 2"),
        ("m.wcnf", WCNF, "2 4 -4 0\n", "", "expected 4 clauses, but the file has 3"),
        ("m.wcnf", WCNF, "p wcnf 4 4 9\n9 1 2 0", "h 1 2", "line 2: clause 1 does not end in 0"),
        ("m.cnf", WCNF, "p wcnf 4 4 9", "", "expected the line \"p cnf\""),
    ];
    for (name, text, right, wrong, cause) in cases {
        assert_refused(read(name, text.replacen(right, wrong, 1)), cause);
    }
}
