//! Whatever is done to a file, reading gives a usable model or an error with a line in the file.
//!
//! For a longer run: `MUTATIONS=1000000 cargo test --release --test files mutations`.

use hypermrf::Error;
use rand::prelude::*;

use super::*;

const WORDS: &str = "0 1 2 3 -1 -2 -3 7 300 4294967296 9223372036854775807 -9223372036854775808 \
                     1e-400 1e400 1e100 0.5 -0 - + . e nan inf -inf c # MARKOV { } [ ] ( ) , ; \" /* h \u{feff} \0";

fn mutate(text: &str, rng: &mut SmallRng) -> Vec<u8> {
    let mut words: Vec<String> = text.split_inclusive([' ', '\n']).map(String::from).collect();
    for _ in 0..rng.random_range(1..4) {
        let [here, there] = [(); 2].map(|()| rng.random_range(0..words.len()));
        let word = format!("{} ", WORDS.split(' ').choose(rng).unwrap());
        match rng.random_range(0..6) {
            0 => words[here].clear(),
            1 => words.insert(here, word),
            2 => words.swap(here, there),
            _ => words[here] = word,
        }
    }
    let mut bytes = words.concat().into_bytes();
    if rng.random_bool(0.1) {
        *bytes.choose_mut(rng).unwrap() = rng.random();
    }
    bytes
}

#[test]
fn mutated_files_never_panic() {
    let rounds = std::env::var("MUTATIONS").map_or(5000, |rounds| rounds.parse().unwrap());
    let sparse = "s 3 40 3 50\n40 40 40\n-3 0 1 2 1 2\n0 0 0 0\n1 2 3 60\n3 2 1 0 1 -1\n1 0 0 0\n";
    let samples = [
        ("m.uai", UAI),
        ("m.LG", UAI),
        ("m.wcsp", WCSP),
        ("m.wcsp", sparse),
        ("m.bif", BIF),
        ("m.cfn", CFN),
        ("m.wcnf", WCNF),
        ("m.wcnf", "h 1 2 0\n3 -1 0\n"),
        ("m.wcsp", "g 2 2 2 9\n2 2\n2 0 1 -1 alldiff\n2 0 1 -1 sgcc dec 2 1 0 1 1\n"),
        ("m.evid", "1\n2\n1 2\n3 0\n"),
    ];
    let (folder, mut accepted) = (Folder::new(), 0);
    let observed = folder.put("observed.uai", UAI);
    for seed in 0..rounds {
        let (name, text) = samples[seed % samples.len()];
        let bytes = mutate(text, &mut SmallRng::seed_from_u64(seed as u64));
        let (path, shown) = (folder.put(name, &bytes), bytes.escape_ascii());
        let outcome = match name {
            "m.evid" => hypermrf::read(&observed, Some(&path)),
            _ => hypermrf::read(&path, None),
        };
        match outcome {
            Ok(model) => {
                assert!(energy(&model, &vec![0; model.node_count()]) > -INF, "{shown}");
                accepted += 1;
            }
            Err(Error::Parse { line, .. }) => {
                let lines = bytes.split(|&byte| byte == b'\n').count();
                assert!((1..=lines).contains(&line), "line {line} of {shown}");
            }
            Err(other) => panic!("{other}, with no line, for {shown}"),
        }
        std::fs::remove_file(path).unwrap();
    }
    assert!((rounds / 50..rounds / 2).contains(&accepted), "{accepted} of {rounds} were accepted");
}
