//! CFN's relaxed JSON. Quotes, commas and colons are optional, the two kinds of bracket are alike,
//! and fields have a fixed order, so that most tags are optional too.

use std::fmt::Display;

use crate::base::error::Result;
use crate::io::exact::{Cost, Scale};
use crate::io::globals::Parameters;
use crate::io::numbers::{parse_decimal, parse_integer};
use crate::io::syntax::Class;
use crate::io::tokens::Tokens;
use crate::model::nodes::Label;

pub struct Json<'t, 'a> {
    pub tokens: &'t mut Tokens<'a>,
    pub scale: Scale,
    /// Whether the file maximises, so that a cost is minus its number.
    pub maximises: bool,
}

pub fn opens(tokens: &Tokens) -> bool {
    matches!(tokens.word(), b"{" | b"[")
}

#[inline(always)]
pub fn closes(tokens: &Tokens) -> bool {
    matches!(tokens.word(), b"}" | b"]")
}

impl Json<'_, '_> {
    pub fn take_open(&mut self) -> Result<bool> {
        self.tokens.take_if(|tokens| opens(tokens))
    }

    pub fn open(&mut self, what: impl Display) -> Result<()> {
        self.bracket(opens, &format_args!("a bracket to open {what}"))
    }

    pub fn close(&mut self, what: impl Display) -> Result<()> {
        self.bracket(closes, &format_args!("a bracket to close {what}"))
    }

    fn bracket(&mut self, is_right: fn(&Tokens) -> bool, what: &dyn Display) -> Result<()> {
        self.tokens.expect(what)?;
        if is_right(self.tokens) { Ok(()) } else { Err(self.tokens.unexpected(what)) }
    }

    /// Moves to the first word of the next item of `what`; false at its closing bracket.
    #[inline(always)]
    pub fn next_in(&mut self, what: impl Display) -> Result<bool> {
        self.tokens.expect(format_args!("the rest of {what}"))?;
        Ok(!closes(self.tokens))
    }

    /// Moves past the next word if it is this tag. toulbar2's own files may quote its colon too.
    pub fn take_tag(&mut self, tag: &str) -> Result<bool> {
        self.tokens.take_if(|tokens| tokens.text().trim_end_matches(':') == tag)
    }

    /// The current word as a name, with JSON's escapes undone.
    pub fn name(&mut self, what: impl Display) -> Result<String> {
        let name = match self.tokens.class() {
            Class::Mark => None,
            Class::Quote => unescape(self.tokens.text()),
            _ => Some(self.tokens.text().into()),
        };
        name.ok_or_else(|| self.tokens.unexpected(&what))
    }

    /// The current word as a place among `count` things, by the name that `find` knows or by its
    /// number. Only quotes make a number a name.
    #[inline]
    pub fn place(
        &mut self,
        count: usize,
        find: impl FnOnce(&str) -> Option<u32>,
        what: impl Display,
    ) -> Result<u32> {
        let number = match parse_integer(self.tokens.word()) {
            Some(number) => Some(number),
            None => {
                find(&self.name(&what)?).map(i64::from).or(parse_integer(self.tokens.unquoted()))
            }
        };
        let place = number.filter(|number| (0..count as i64).contains(number));
        place.map(|place| place as u32).ok_or_else(|| self.tokens.unexpected(&what))
    }

    /// The current word as a cost in the file's units.
    #[inline(always)]
    fn units(&mut self, what: impl Display) -> Result<i128> {
        let word = self.tokens.unquoted();
        match parse_decimal(word, self.scale.places) {
            Some(units) => Ok(if self.maximises { -units } else { units }),
            // toulbar2 forbids with "inf" in either direction.
            None if is_infinity(
                word.strip_prefix(b"-").filter(|_| self.maximises).unwrap_or(word),
            ) =>
            {
                Ok(i128::MAX)
            }
            None => Err(self.tokens.unexpected(&what)),
        }
    }

    #[inline(always)]
    pub fn table_cost(&mut self, what: impl Display) -> Result<Cost> {
        let units = self.units(what)?;
        self.scale.cost(self.tokens, units)
    }

    /// Moves to the value of a field.
    pub fn field(&mut self, tag: &str) -> Result<()> {
        self.take_tag(tag)?;
        self.tokens.expect(format_args!("the {tag}"))
    }
}

fn is_infinity(word: &[u8]) -> bool {
    word.eq_ignore_ascii_case(b"inf") || word.eq_ignore_ascii_case(b"infinity")
}

fn unescape(text: &str) -> Option<String> {
    if !text.contains('\\') {
        return Some(text.into());
    }
    let (mut units, mut rest) = (Vec::new(), text);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (unit, length) = match *escaped.as_bytes().first()? {
            b'u' => (u16::from_str_radix(escaped.get(1..5)?, 16).ok()?, 5),
            byte @ (b'"' | b'\\' | b'/') => (byte.into(), 1),
            _ => return None,
        };
        units.push(unit);
        rest = &escaped[length..];
    }
    units.extend(rest.encode_utf16());
    String::from_utf16(&units).ok()
}

impl<'a> Parameters<'a> for Json<'_, 'a> {
    fn tokens(&mut self) -> &mut Tokens<'a> {
        self.tokens
    }

    fn word(&mut self, tag: &str) -> Result<String> {
        self.field(tag)?;
        self.name(format_args!("the {tag}"))
    }

    fn count(&mut self, tag: &str) -> Result<usize> {
        self.field(tag)?;
        let what = format_args!("the {tag} (an integer from 0 up)");
        self.place(Label::MAX as usize, |_| None, what).map(|count| count as usize)
    }

    fn cost(&mut self, tag: &str) -> Result<i128> {
        self.field(tag)?;
        let what = match self.maximises {
            true => "a penalty (a number up to 0, since the file maximises)",
            false => "a penalty (a number from 0 up)",
        };
        Some(self.units(what)?)
            .filter(|&units| units >= 0)
            .ok_or_else(|| self.tokens.unexpected(&what))
    }

    fn has_list(&mut self) -> Result<bool> {
        let follows = self.next_in("the parameters")?;
        self.tokens.retreat();
        Ok(follows)
    }

    fn list<T>(&mut self, tag: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let (what, mut items) = (format_args!("the {tag}"), Vec::new());
        self.take_tag(tag)?;
        self.open(what)?;
        while self.next_in(what)? {
            self.tokens.retreat();
            let is_nested = self.take_open()?;
            items.push(item(self)?);
            if is_nested {
                self.close(format_args!("an item of {what}"))?;
            }
        }
        Ok(items)
    }
}
