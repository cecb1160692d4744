//! Broken files are refused with the line and the cause.

use super::*;

#[test]
fn malformed_uai() {
    let cases = [
        ("MARKOV", "MARKOW", "m.uai, line 1: expected MARKOV or BAYES (the name or --format says"),
        ("\n4\n", "\n-4\n", "line 2: expected the number of variables, but found \"-4\""),
        ("2 3 1 2", "2 0 1 2", "line 3: expected the label count of variable 1 (1 to"),
        ("2 0 1", "2 0 4", "line 6: expected a variable of scope 1 (0 to 3), but found \"4\""),
        ("2 0 1", "2 1 1", "line 6: scope 1 holds variable 1 twice"),
        ("2 0 1", "5 0 1", "line 6: expected the size of scope 1 (0 to 4)"),
        ("3 7 1 1", "2 7 1", "line 16: expected 3 as the size of table 4, but found \"2\""),
        ("0.25", "-0.25", "line 17: expected an entry of table 5 (a number from 0 up; logs"),
        ("0.25", "0,25", "but found \"0,25\""),
        ("0.25", "nan", "but found \"nan\""),
        ("0.25", "inf", "but found \"inf\""),
        ("0.25", "-1e-400", "but found \"-1e-400\""),
        ("0.25 3 1\n", "0.25\n", "line 17: expected an entry of table 5, but the file ends"),
        ("0.25 3 1\n", "0.25 3 1\n\n1", "line 19: expected the end of the file after the last"),
    ];
    for (right, wrong, cause) in cases {
        assert_refused(read("m.uai", UAI.replacen(right, wrong, 1)), cause);
    }
    assert_refused(read("m.uai", ""), "no other format is read), but the file ends");
    assert_refused(read("m.LG", UAI.replace("0.25", "1e101")), "line 17: expected an entry");
}

#[test]
fn malformed_wcsp() {
    let cases = [
        ("3 3 2\n", "3 -3 2\n", "line 2: variable 1 has a negative label count, and interval"),
        ("1 2 0 1", "1 2 -1 sregular", "line 4: the global function \"sregular\" is not supported"),
        ("1 2 0 1", "1 2 -1 1", "line 4: expected the default cost of function 1"),
        ("1 2 0 1", "4 2 0 1", "line 4: expected the arity of function 1 (at most 3)"),
        ("\n1 4", "\n2 4", "line 5: expected a label in function 1 (0 to 1), but found \"2\""),
        ("\n1 4", "\n1 -4", "line 5: expected a cost in function 1 (an integer from 0 up)"),
        (
            "\n1 4",
            "\n1 4.5",
            "line 5: expected a cost in function 1 (an integer from 0 up), but found",
        ),
        ("1 0 1 -1", "1 0 1 -2", "line 10: shared table 2 is not defined"),
        ("1 0 1 -1", "1 2 1 -1", "line 10: function 3 must have the label counts of shared"),
        ("3 3 5 20", "3 3 4 20", "line 11: expected the end of the file after the last function"),
    ];
    for (right, wrong, cause) in cases {
        assert_refused(read("m.wcsp", WCSP.replacen(right, wrong, 1)), cause);
    }
}

#[test]
fn malformed_evidence() {
    let cases = [
        ("1\n4 0", "m.evid, line 2: there is no variable 4"),
        ("1\n\n0 2", "line 3: variable 0 has no label 2"),
        ("2 1 0\n1 2", "line 2: variable 1 is observed as both 0 and 2"),
        ("", "line 1: the file is empty"),
        ("2 1 0", "line 1: expected 2 pairs"),
        ("2\n1 0 0\n1 0 1", "only one sample"),
        ("2\n1 0 1\n0", "line 3: a second sample starts here"),
        ("2\n0\n1 3 1", "line 3: a second sample starts here"),
        ("1 2 1\n1 0 0", "line 2: a second sample starts here"),
        ("1 0 -1", "line 1: expected an integer from 0 up, but found \"-1\""),
        (&"0 ".repeat(2000), "too much evidence"),
    ];
    for (text, cause) in cases {
        assert_refused(read_with_evidence(text), cause);
    }
}

#[test]
fn a_file_cut_before_any_word() {
    for (name, text) in [("m.uai", UAI), ("m.wcsp", WCSP)] {
        for (end, _) in text.trim_end().match_indices([' ', '\n']) {
            let line = text[..end].trim_end().lines().count();
            assert_refused(read(name, &text[..=end]), &format!("line {line}: expected"));
        }
    }
}

#[test]
fn lines_are_counted_far_into_a_file() {
    let text = format!("MARKOV 1 200000 1 1 0 200000\n{}x\n", "0.5\n".repeat(150_000));
    assert_refused(read("m.uai", text), "line 150002: expected an entry of table 0");
}

#[test]
fn damaged_compression() {
    for (name, whole) in [("m.uai.gz", gzip(UAI)), ("m.uai.xz", xz(UAI)), ("m.uai.bz2", bzip2(UAI))]
    {
        for end in 0..whole.len() {
            assert_refused(read(name, &whole[..end]), "damaged or cut short");
        }
        assert_refused(read(name, UAI), "damaged or cut short");
    }
    let mut wrong_checksum = gzip(UAI);
    *wrong_checksum.iter_mut().nth_back(5).unwrap() ^= 1;
    assert_refused(read("m.uai.gz", wrong_checksum), "damaged");
}

#[test]
fn bytes_that_are_not_text() {
    let utf16: Vec<u8> = WCSP.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [[b"\xff\xfe", &utf16[..]].concat(), utf16, gzip(WCSP)] {
        assert_refused(read("m.wcsp", bytes), "line 1: this is not UTF-8 text");
    }
    assert_refused(read("m.bif", b"network n {}\nvariable caf\xe9 {"), "line 2: this is not UTF-8");
}

#[test]
fn other_formats_are_told_which_are_read() {
    for (name, bytes) in [("m.xml", &b"<?xml version"[..]), ("m.h5", b"\x89HDF\r\n")] {
        assert_refused(read(name, bytes), "uai, LG, wcsp, cfn, wcnf, cnf and bif");
    }
}

#[test]
fn absurd_headers() {
    let scope: String = (0..70).map(|variable| format!("{variable} ")).collect();
    let huge_table = format!("MARKOV 70 {} 1\n70 {scope}", "2 ".repeat(70));
    let huge_labels = format!("MARKOV\n70 {} 0", "16000000 ".repeat(70));
    let cases = [
        ("m.uai", "MARKOV 1000000000 2", "line 1: the number of variables calls for"),
        ("m.uai", "MARKOV 1 2 99999999999999999999999", "the number of factors calls for"),
        ("m.uai", "MARKOV 1 4000000000 0", "the label count of variable 0 (1 to 16777216)"),
        ("m.uai", &huge_table, "line 2: scope 0, with those before it, calls for"),
        ("m.uai", &huge_labels, "line 2: 1120000000 labels in all are too many"),
        ("m.wcsp", "x 1 2 1 9 2 1 0 0 9000000000000000000", "tuple count of function 0 calls for"),
    ];
    for (name, text, cause) in cases {
        assert_refused(read(name, text), cause);
        assert_refused(read(&format!("{name}.xz"), xz(text)), cause);
    }
}

#[test]
fn decompression_bombs() {
    // Each would expand to 10 GB.
    let cases = [(" ", "words"), ("\0", "not UTF-8"), ("c\n", "words"), ("1", "a word runs on")];
    for (filler, cause) in cases {
        let bomb = [xz("MARKOV 1 "), xz(filler.repeat(1_000_000 / filler.len())).repeat(10_000)];
        assert_refused(read("m.uai.xz", bomb.concat()), cause);
    }
}

#[test]
fn a_missing_file_is_named() {
    assert_refused(hypermrf::read(Folder::new().path("absent.uai"), None), "absent.uai: ");
}
