//! What the `hypermrf` command accepts. It is parsed here because importing argparse takes longer
//! than solving a small file.

use std::ffi::OsString;
use std::iter::once;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::io::READABLE;

fn text(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).value_name(value).help(help).value_parser(value_parser!(OsString))
}

fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    text(name, value, help).long(name).allow_negative_numbers(true)
}

fn integer(name: &'static str, help: &'static str) -> Arg {
    option(name, "N", help).value_parser(value_parser!(i64))
}

fn real(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    option(name, value, help).value_parser(value_parser!(f64))
}

fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).help(help).action(ArgAction::SetTrue)
}

fn output(help: &'static str) -> Arg {
    option("output", "FILE", help).short('o')
}

/// A command that answers a question about a model file.
fn query(name: &'static str, about: &'static str) -> Command {
    let file = "A model, plain or as .gz, .xz or .bz2; - is standard input";
    let evidence = "A UAI evidence file, or an observation such as xray=yes; may be repeated";
    Command::new(name).about(about).args([
        text("file", "FILE", file).required(true),
        option("format", "FORMAT", "").help(format!("One of {READABLE} [default: by the name]")),
        option("evidence", "FILE|NAME=LABEL", evidence).action(ArgAction::Append),
        real("time-limit", "SECONDS", "Keep improving for this long after reading the file"),
        integer("threads", "[default: one per core]"),
        flag("json", "Print one JSON object"),
    ])
}

fn commands() -> Vec<Command> {
    let seed = || integer("seed", "Seeds the random choices").default_value("0");
    let count = |help| integer("count", help).short('n').default_value("10");
    let results = "Write UAI results: MAR or PR if the name ends so, else both; may be repeated";
    vec![
        query("solve", "Find the labelling of least energy, with a lower bound")
            .after_help("Ctrl-C prints the best so far.")
            .arg(
                flag("verbose", "Print what ran, its work and its gains, on standard error")
                    .short('v'),
            )
            .arg(output("Write the labelling as a UAI result file")),
        query("marginals", "Find each label's probability, and the partition function")
            .args([seed(), output(results).action(ArgAction::Append)]),
        query("sample", "Draw labellings, each with its probability")
            .args([count("How many"), seed()]),
        query("best", "List the labellings of least energy, in order").args([
            count("At most how many"),
            integer("min-difference", "Any two differ at this many variables or more")
                .default_value("1"),
        ]),
        Command::new("refine").about("Move a segmentation's boundaries onto the image's").args([
            text("image", "IMAGE", "A picture or a .npy array").required(true),
            text("scores", "SCORES", "Probabilities or logits as .npy, or a mask").required(true),
            output("The labels, as .png, .tif or .npy").required(true),
            integer("channel-axis", "The scores' axis of labels [default: by the image's shape]"),
            option("mask", "FILE", "Zero at the pixels to leave out"),
            option("spacing", "A,B,C", "The distance between neighbours along each axis"),
            flag("probabilities", "Write probabilities in place of labels"),
            integer("threads", "[default: one per core]"),
        ]),
        Command::new("demo").about("Cut out a photograph's subject, and save a picture").args([
            output("The picture").default_value("demo.png"),
            integer("iterations", "How long to solve").default_value("10"),
        ]),
    ]
}

/// The command's name, and its arguments as keywords. Exits after printing help or a mistake.
#[pyfunction]
pub fn parse_command(py: Python, words: Vec<OsString>) -> PyResult<(String, Bound<PyDict>)> {
    let mut whole = Command::new("hypermrf")
        .about("Inference for higher-order Markov random fields")
        .version(env!("CARGO_PKG_VERSION"))
        .infer_long_args(true)
        .args_override_self(true)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(commands());
    let parsed = whole.try_get_matches_from_mut(once("hypermrf".into()).chain(words));
    let parsed = parsed.map_err(|mistake| {
        // Whoever has closed the pipe does not want the rest.
        let _ = mistake.print();
        PySystemExit::new_err(mistake.exit_code())
    })?;
    let (name, given) = parsed.subcommand().expect("required");
    let keywords = PyDict::new(py);
    for argument in whole.find_subcommand(name).expect("parsed").get_arguments() {
        if argument.get_id() != "help" {
            let keyword = argument.get_id().as_str().replace('-', "_");
            keywords.set_item(keyword, value(py, given, argument)?)?;
        }
    }
    Ok((name.into(), keywords))
}

fn value<'py>(py: Python<'py>, given: &ArgMatches, argument: &Arg) -> PyResult<Bound<'py, PyAny>> {
    let id = argument.get_id().as_str();
    match (argument.get_action(), given.try_get_one::<i64>(id), given.try_get_one::<f64>(id)) {
        (ArgAction::SetTrue, ..) => given.get_flag(id).into_bound_py_any(py),
        (ArgAction::Append, ..) => {
            Vec::from_iter(given.get_many::<OsString>(id).unwrap_or_default()).into_bound_py_any(py)
        }
        (_, Ok(integer), _) => integer.into_bound_py_any(py),
        (_, _, Ok(real)) => real.into_bound_py_any(py),
        _ => given.get_one::<OsString>(id).into_bound_py_any(py),
    }
}
