//! Reading and writing model files.

mod exactness;
mod formats;
mod mutations;
mod reading;
mod refusals;
mod writing;

use std::path::PathBuf;

use hypermrf::ndarray::ArrayViewD;
use hypermrf::{Model, Result};
use tempfile::TempDir;

const INF: f64 = f64::INFINITY;

/// Counts 2, 3, 1, 2. Has an unsorted scope, the same scope again in order, a factor with no
/// variable, two unary factors on one variable, and a variable with one label inside a scope.
const UAI: &str = "MARKOV
4
2 3 1 2
6
2 1 0
2 0 1
0
1 1
1 1
3 3 2 0

6 1 2 3 4 5 0
6 0.5 1 1 1 1e-244 1
1 10
3 1 2 4
3 7 1 1
4 1 0.25 3 1
";

/// Has a constant, a shared table with its reuse, a tuple above the default, and a repeated tuple.
const WCSP: &str = "csp 3 3 5 20
3 3 2
0 2 0
1 2 0 1
1 4
-2 0 1 1 3
0 0 0
1 2 9
2 2 99999999999999999999999
2 1 0 1 -1
3 2 0 1 0 3
1 0 1 3
0 2 1 8
1 0 1 14
";

/// Has comments, properties, quotes, rows out of order, a default row and a whole table.
const BIF: &str = "network \"two words\" { // one { comment
  property software = \"a; b\" ;
}
variable rain { type discrete [ 2 ] { yes, no }; property position = (1, 2) ; }
variable wet grass { type discrete[3] {not at all, <5, a/lot}; }
/* another
   comment */
variable \"café\" { type discrete[2] { \"open\" \"shut\" }; }
probability ( rain ) { table 0.2, 0.8 ; }
probability ( wet grass | café, rain ) {
  (shut, yes) 0.1, 0.2, 0.7;
  default 0.5 0.5 0;
  (open, no) 1e-1, 0.6, 0.3;
}
probability ( \"café\" \"rain\" ) { table 0.4 0.9 0.6 0.1; }
";

/// Has both spellings of names and tags, a shared table, a sparse one and a global function.
const CFN: &str = r#"# a comment
{ "problem": { "name": "two words", "mustbe": "<9.50" },
  variables { "caf\u00e9": [x y z] b: 2, c: ["1", "0"] }
  functions {
    user: { scope [b c] costs: later }
    { [c b] 0.25 ["1" 0 -1.5  1 1 inf] }
    later { scope: [2 1] costs: [1, "2.5", 3e0, 9.75] }
    { scope ["café" b] "type:" salldiff params { metric: var cost: 0.7 } }
  }
}
"#;

const WCNF: &str = "c a comment\np wcnf 4 4 9\n9 1 2 0\n3 -1 0\n5 -2 3 -4 1 0\n2 4 -4 0\n";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }
}

fn read(name: &str, content: impl AsRef<[u8]>) -> Result<Model> {
    hypermrf::read(Folder::new().put(name, content), None)
}

fn read_with_evidence(evidence: impl AsRef<[u8]>) -> Result<Model> {
    let folder = Folder::new();
    hypermrf::read(folder.put("m.uai", UAI), Some(&folder.put("m.evid", evidence)))
}

fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let encoder = flate2::read::GzEncoder::new(text.as_ref(), flate2::Compression::fast());
    bytes_of(encoder)
}

fn xz(text: impl AsRef<[u8]>) -> Vec<u8> {
    bytes_of(liblzma::read::XzEncoder::new(text.as_ref(), 0))
}

fn bzip2(text: impl AsRef<[u8]>) -> Vec<u8> {
    bytes_of(bzip2::read::BzEncoder::new(text.as_ref(), bzip2::Compression::fast()))
}

fn bytes_of(mut source: impl std::io::Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes).unwrap();
    bytes
}

fn labellings(counts: &[u32]) -> Vec<Vec<u32>> {
    counts.iter().fold(vec![vec![]], |heads, &count| {
        heads.iter().flat_map(|head| (0..count).map(move |l| [&head[..], &[l]].concat())).collect()
    })
}

fn energy(model: &Model, labels: &[u32]) -> f64 {
    model.energy(ArrayViewD::from_shape(model.shape(), labels).unwrap()).unwrap()
}

#[track_caller]
fn assert_energies(model: &Model, counts: &[u32], expected: impl Fn(&[u32]) -> f64) {
    for labels in labellings(counts) {
        let (found, expected) = (energy(model, &labels), expected(&labels));
        let is_close = (found - expected).abs() <= 1e-12 * found.abs().min(expected.abs()).max(1.0);
        assert!(found == expected || is_close, "{labels:?} costs {found}, not {expected}");
    }
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, cause: &str) {
    let message = outcome.err().unwrap_or_else(|| panic!("accepted despite: {cause}")).to_string();
    assert!(message.contains(cause), "\"{message}\" does not say \"{cause}\"");
}
