//! Valid files give the energies that their formats define.

use super::*;

const UAI_COUNTS: [u32; 4] = [2, 3, 1, 2];

fn uai_energy(labels: &[u32]) -> f64 {
    let [a, b, _, d] = [0, 1, 2, 3].map(|variable| labels[variable] as usize);
    let product: f64 = [[1.0, 2.0], [3.0, 4.0], [5.0, 0.0]][b][a]
        * [[0.5, 1.0, 1.0], [1.0, 1e-244, 1.0]][a][b]
        * 10.0
        * [1.0, 2.0, 4.0][b]
        * [7.0, 1.0, 1.0][b]
        * [[1.0, 0.25], [3.0, 1.0]][d][a];
    -product.ln()
}

#[test]
fn uai_in_every_spelling() {
    let long_comment = "c 1 2 3 ".repeat(20_000);
    let spellings = [
        UAI.to_string(),
        UAI.replace("MARKOV", "BAYES"),
        UAI.replace('\n', "\r\n").replace(' ', "\t"),
        UAI.replace('\n', " ").trim().to_string(),
        format!("\u{feff}{UAI}"),
        format!("c first\n{}c last", UAI.replace("\n\n", &format!("\n{long_comment}\n"))),
        UAI.replace("0.25", "+2.500000000000000000E-01").replace("0.5", ".5"),
    ];
    for text in spellings {
        assert_energies(&read("m.uai", text).unwrap(), &UAI_COUNTS, uai_energy);
    }
}

#[test]
fn compressed_files_of_one_or_more_members() {
    let (head, tail) = UAI.split_at(30);
    let files = [
        ("m.uai.gz", gzip(UAI)),
        ("m.uai.xz", xz(UAI)),
        ("M.UAI.GZ", [gzip(head), gzip(tail)].concat()),
        ("m.uai.bz2", [bzip2(head), bzip2(tail)].concat()),
        ("m.wcsp.uai.xz", [xz(head), xz(tail)].concat()),
    ];
    for (name, content) in files {
        assert_energies(&read(name, content).unwrap(), &UAI_COUNTS, uai_energy);
    }
}

#[test]
fn words_across_the_edge_of_the_window() {
    for padding in (1 << 16) - UAI.len()..=1 << 16 {
        let model = read("m.uai", " ".repeat(padding) + UAI).unwrap();
        assert_energies(&model, &UAI_COUNTS, uai_energy);
    }
}

#[test]
fn many_entries_that_differ_only_in_their_last_digits() {
    let entry = |label: u32| format!("1.{:0width$}", label % 5000, width = label as usize % 19);
    let entries: Vec<String> = (0..30_000).map(entry).collect();
    let model = read("m.LG", format!("MARKOV 1 30000 1 1 0 30000 {}", entries.join(" "))).unwrap();
    for (label, entry) in (0..).zip(entries) {
        assert_eq!(energy(&model, &[label]), -entry.parse::<f64>().unwrap());
    }
}

#[test]
fn the_name_says_that_entries_are_logs() {
    for name in ["m.LG", "m.UAI.LG", "m.lg", "m.LG.uai"] {
        let model = read(name, "MARKOV 1 4 1 1 0 4 -2.5 0 -inf -1e300").unwrap();
        assert_energies(&model, &[4], |x| [2.5, 0.0, INF, INF][x[0] as usize]);
    }
    let model = read("LG.uai", "MARKOV 1 1 1 1 0 1 1").unwrap();
    assert_eq!(energy(&model, &[0]), 0.0);
}

#[test]
fn a_stated_format_overrides_the_name() {
    let folder = Folder::new();
    let path = folder.put("m.wcsp.gz", gzip("MARKOV 1 1 1 1 0 1 2"));
    assert_eq!(energy(&hypermrf::read_as(path, "lg".parse().unwrap(), None).unwrap(), &[0]), -2.0);
    assert_refused("xml".parse::<hypermrf::Format>(), "uai, LG, wcsp, cfn, wcnf, cnf and bif");
}

#[test]
fn entries_beyond_the_range_of_f64() {
    let model = read("m.uai", "MARKOV 1 5 1 1 0 5 1e-400 1E400 1e-320 0e-400 -0.0").unwrap();
    let powers = [400.0, -400.0, 320.0, INF, INF];
    assert_energies(&model, &[5], |x| powers[x[0] as usize] * 10_f64.ln());
}

#[test]
fn models_without_variables_or_factors() {
    assert_eq!(energy(&read("m.LG", "MARKOV 0 1 0 1 -3").unwrap(), &[]), 3.0);
    assert_energies(&read("m.uai", "MARKOV 2 2 3 0").unwrap(), &[2, 3], |_| 0.0);
}

#[test]
fn tables_of_one_shape_are_one_term() {
    let text = "MARKOV 3 2 2 2 4 2 0 1 1 0 2 2 1 2 0 2 4 1 1 1 2 2 1 3 4 1 1 1 4 4 1 1 1 5";
    assert_eq!(read("m.uai", text).unwrap().terms().collect::<Vec<_>>(), [("Table", 3)]);
}

#[test]
fn evidence_in_both_forms() {
    let both = |x: &[u32]| if x[1] == 2 && x[3] == 0 { uai_energy(x) } else { INF };
    for text in ["2 1 2 3 0", "1\n2 3 0 1 2\n", "3 1 2 3 0 1 2", "2\n1 2\n3 0\n"] {
        assert_energies(&read_with_evidence(text).unwrap(), &UAI_COUNTS, both);
    }
    let one = |x: &[u32]| if x[1] == 1 { uai_energy(x) } else { INF };
    for text in ["1 1 1", "1 1 1 1"] {
        assert_energies(&read_with_evidence(text).unwrap(), &UAI_COUNTS, one);
    }
    for text in ["0", "1 0"] {
        assert_energies(&read_with_evidence(text).unwrap(), &UAI_COUNTS, uai_energy);
    }
}

#[test]
fn a_neighbouring_evidence_file_is_not_applied() {
    let folder = Folder::new();
    folder.put("m.uai.evid", "1 1 1");
    let model = hypermrf::read(folder.put("m.uai", UAI), None).unwrap();
    assert_energies(&model, &UAI_COUNTS, uai_energy);
}

#[test]
fn wcsp_sums_its_functions_up_to_the_bound() {
    let expected = |x: &[u32]| {
        let shared = [[0.0, 1.0, 1.0], [1.0, 1.0, 9.0], [1.0, 1.0, INF]];
        let (a, b) = (x[0] as usize, x[1] as usize);
        let triple = match x {
            [0, 1, 1] => 14.0,
            [2, 1, 0] => 8.0,
            _ => 0.0,
        };
        let total = 2.0 + 4.0 * f64::from(x[2]) + shared[a][b] + shared[b][a] + triple;
        if total < 20.0 { total } else { INF }
    };
    assert_energies(&read("m.wcsp", WCSP).unwrap(), &[3, 3, 2], expected);
    assert_energies(&read("m.wcsp.gz", gzip(WCSP)).unwrap(), &[3, 3, 2], expected);
}

#[test]
fn large_wcsp_functions_stay_sparse() {
    let words = |range: std::ops::Range<u32>| range.map(|n| format!("{n} ")).collect::<String>();
    let (zeros, ones) = ("0 ".repeat(100), "1 ".repeat(100));
    let text = format!(
        "big 101 2 3 1000 {}\n-100 {} 5 3 {zeros} 1 {ones} 70 {zeros} 2\n100 {} 5 -1\n100 {} 3 0",
        "2 ".repeat(101),
        words(0..100),
        words(1..101),
        words(0..100),
    );
    let model = read("m.wcsp", text).unwrap();
    assert_eq!(model.terms().collect::<Vec<_>>(), [("Patterns", 2), ("Patterns", 1)]);
    let mut labels = [0; 101];
    assert_eq!(energy(&model, &labels), 2.0 + 2.0 + 3.0);
    labels[1..].fill(1);
    assert_eq!(energy(&model, &labels), 5.0 + 70.0 + 3.0);
}
