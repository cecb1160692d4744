//! UAI evidence: a count, then that many pairs of a variable and its label.

use ndarray::aview1;

use crate::base::error::Result;
use crate::io::numbers::parse_integer;
use crate::io::tokens::Tokens;
use crate::model::Model;

/// A number with its line.
type Located = (usize, usize);

/// Fixes the observed nodes of a model that was read from a file.
pub fn apply(tokens: &mut Tokens, model: &mut Model) -> Result<()> {
    let numbers = read_numbers(tokens, model.node_count())?;
    let mut fixed = vec![-1; model.node_count()];
    for &[(variable, _), (label, line)] in pairs(tokens, &numbers)? {
        let problem = match fixed.get(variable) {
            None => format!("there is no variable {variable} among the model's {}", fixed.len()),
            Some(_) if label >= model.nodes.domain.count(variable as u32) => {
                format!("variable {variable} has no label {label}")
            }
            Some(&earlier) if earlier >= 0 && earlier != label as i64 => {
                format!("variable {variable} is observed as both {earlier} and {label}")
            }
            Some(_) => {
                fixed[variable] = label as i64;
                continue;
            }
        };
        return Err(tokens.error_at(line, problem));
    }
    model.fix(aview1(&fixed))
}

fn read_numbers(tokens: &mut Tokens, variables: usize) -> Result<Vec<Located>> {
    let mut numbers = Vec::new();
    while tokens.advance()? {
        // Generous, since a file may repeat an observation.
        if numbers.len() > 1000 + 8 * variables {
            return Err(tokens.error(format_args!("too much evidence for {variables} variables")));
        }
        let number = parse_integer(tokens.word()).and_then(|number| number.try_into().ok());
        let number = number.ok_or_else(|| tokens.unexpected(&"an integer from 0 up"))?;
        numbers.push((number, tokens.line()));
    }
    Ok(numbers)
}

/// The 2010 form starts with a count of samples, which makes the number of words even.
fn pairs<'a>(tokens: &Tokens, numbers: &'a [Located]) -> Result<&'a [[Located; 2]]> {
    if let Some(line) = second_sample(numbers) {
        let problem = "a second sample starts here, but only one sample can be given";
        return Err(tokens.error_at(line, problem));
    }
    let sample = match numbers {
        [(1, _), sample @ ..] if sample.len() % 2 == 1 => sample,
        _ => numbers,
    };
    let Some((&(count, line), observations)) = sample.split_first() else {
        return Err(tokens.error_at(1, "the file is empty; no evidence is written as 0"));
    };
    if observations.len() != count.saturating_mul(2) {
        let problem = format_args!(
            "expected {count} pairs of a variable and a label, but {} numbers follow; only one \
             sample can be given",
            observations.len()
        );
        return Err(tokens.error_at(line, problem));
    }
    Ok(observations.as_chunks().0)
}

/// The line of the second sample, if the numbers are several samples that each start a line, with
/// or without their count. Such numbers may also spell one sample, so only the lines can tell.
fn second_sample(numbers: &[Located]) -> Option<usize> {
    [0, 1].into_iter().find_map(|first| {
        let (mut at, mut starts) = (first, Vec::new());
        while let Some(&(count, _)) = numbers.get(at) {
            starts.push(at);
            at = count.saturating_mul(2).saturating_add(at + 1);
        }
        let second = *starts.get(1)?;
        let is_counted = first == 0 || numbers[0].0 == starts.len();
        let start_lines = starts[1..].iter().all(|&at| numbers[at].1 > numbers[at - 1].1);
        (at == numbers.len() && is_counted && start_lines).then_some(numbers[second].1)
    })
}
