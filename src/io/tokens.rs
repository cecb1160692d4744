//! A file as a stream of words, with errors that name the line.
//!
//! The text passes through a small window, so it stays in the cache and is never held whole.

use std::fmt::Display;
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::path::Path;

use super::file::{self, MAX_NUMBERS, name_error};
use super::format::READABLE;
use super::numbers::parse_integer;
use super::syntax::{Class, Syntax};
use crate::base::error::{Error, Result};
use crate::base::threads::Interrupt;

const WINDOW: usize = 1 << 16;
/// Words up to this long fit in an integer. The window is padded by as much.
const KEY_BYTES: usize = size_of::<u128>();
/// A claim this small is harmless, and reading on shows better where a cut file ends.
const MODEST_CLAIM: usize = 1 << 20;
/// Text beyond this, and [`BYTES_PER_WORD`] for each word, is taken for a decompression bomb.
const SPARE_BYTES: usize = 1 << 24;
const BYTES_PER_WORD: usize = 64;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Tokens<'a> {
    path: &'a Path,
    source: Box<dyn Read>,
    /// The length of the text, if it is known in advance.
    length: Option<u64>,
    pub syntax: &'static Syntax,
    interrupt: &'a Interrupt,
    window: Vec<u8>,
    /// The current word is `window[start..end]`, with its quotes if it has any.
    start: usize,
    end: usize,
    /// No word in `window[..whole]` is cut off by the window's edge.
    whole: usize,
    is_last_window: bool,
    /// `window[counted]` is on line `line`.
    counted: usize,
    line: usize,
    words_read: usize,
    bytes_read: usize,
}

impl<'a> Tokens<'a> {
    pub fn open(path: &'a Path, syntax: &'static Syntax, interrupt: &'a Interrupt) -> Result<Self> {
        let (opened, path) = (file::open(path), file::shown_input(path));
        let (source, length) = opened.map_err(|error| name_error(path, error))?;
        let mut tokens = Self {
            path,
            source,
            length,
            syntax,
            interrupt,
            window: Vec::with_capacity(WINDOW + KEY_BYTES),
            start: 0,
            end: 0,
            whole: 0,
            is_last_window: false,
            counted: 0,
            line: 1,
            words_read: 0,
            bytes_read: 0,
        };
        tokens.slide()?;
        if tokens.window.starts_with(BYTE_ORDER_MARK) {
            tokens.end = BYTE_ORDER_MARK.len();
        }
        Ok(tokens)
    }

    /// Moves to the next word; false at the end of the file.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let (text, syntax) = (&self.window[..self.whole], self.syntax);
            let mut at = self.end;
            while at < text.len() && syntax.class(text[at]) == Class::Blank {
                at += 1;
            }
            if at >= text.len() {
                if self.slide()? {
                    continue;
                }
                return Ok(false);
            }
            let class = syntax.class(text[at]);
            if class == Class::Letter || class == Class::Slash && !opens_comment(&text[at..]) {
                self.start = at;
                while at < text.len() && syntax.class(text[at]) >= Class::Letter {
                    at += 1;
                }
                self.end = at;
            } else if class == Class::Mark {
                (self.start, self.end) = (at, at + 1);
            } else if class == Class::Quote {
                self.take_quoted(at)?;
            } else {
                self.skip_comment(at)?;
                continue;
            }
            self.words_read += 1;
            return Ok(true);
        }
    }

    /// Makes the current word the next one.
    #[inline(always)]
    pub fn retreat(&mut self) {
        self.end = self.start;
        self.words_read -= 1;
    }

    /// Moves to the next word if `is_wanted` accepts it.
    #[inline]
    pub fn take_if(&mut self, is_wanted: impl FnOnce(&mut Self) -> bool) -> Result<bool> {
        if !self.advance()? {
            return Ok(false);
        }
        let is_taken = is_wanted(self);
        if !is_taken {
            self.retreat();
        }
        Ok(is_taken)
    }

    /// Moves to the next word, which must be `word` in either case.
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        let what = format_args!("\"{word}\"");
        self.expect(what)?;
        if self.is(word) { Ok(()) } else { Err(self.unexpected(&what)) }
    }

    /// Moves to the next word, which must exist.
    #[inline(always)]
    pub fn expect(&mut self, what: impl Display) -> Result<()> {
        if self.advance()? { Ok(()) } else { Err(self.cut_short(&what)) }
    }

    /// Fails unless the file ends here. Reaching the end also verifies a compressed file's checksum.
    pub fn expect_end(&mut self, after: &str) -> Result<()> {
        if self.advance()? {
            return Err(self.unexpected(&format_args!("the end of the file after {after}")));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn word(&self) -> &[u8] {
        &self.window[self.start..self.end]
    }

    /// Whether the current word is `word` in either case, without quotes.
    #[inline(always)]
    pub fn is(&self, word: &str) -> bool {
        self.word().eq_ignore_ascii_case(word.as_bytes())
    }

    pub fn class(&self) -> Class {
        self.syntax.class(self.window[self.start])
    }

    /// The current word less its quotes.
    #[inline(always)]
    pub fn unquoted(&self) -> &[u8] {
        match self.word() {
            [b'"', inside @ .., b'"'] => inside,
            word => word,
        }
    }

    pub fn text(&self) -> &str {
        str::from_utf8(self.unquoted()).expect("the window was checked, and is split at ASCII")
    }

    /// The current word's bytes as one integer, if they fit.
    #[inline(always)]
    pub fn short_word(&self) -> Option<u128> {
        let unused = KEY_BYTES.checked_sub(self.end - self.start)?;
        let bytes = self.window[self.start..].first_chunk().expect("the window is padded");
        Some(u128::from_le_bytes(*bytes) & (u128::MAX >> (8 * unused)))
    }

    /// The next word as an integer.
    #[inline(always)]
    pub fn integer(&mut self, what: impl Display) -> Result<i64> {
        self.expect(&what)?;
        parse_integer(self.word()).ok_or_else(|| self.unexpected(&what))
    }

    /// The next word as an integer in `range`.
    #[inline(always)]
    pub fn within(&mut self, range: RangeInclusive<usize>, what: impl Display) -> Result<usize> {
        let number = self.integer(&what)?;
        usize::try_from(number).ok().filter(|number| range.contains(number)).ok_or_else(|| {
            self.unexpected(&format_args!("{what} ({} to {})", range.start(), range.end()))
        })
    }

    /// The next word as a count of things that the file goes on to list.
    pub fn count(&mut self, what: impl Display) -> Result<usize> {
        let count = usize::try_from(self.integer(&what)?).map_err(|_| self.unexpected(&what))?;
        self.check_room(count, what)?;
        Ok(count)
    }

    /// Fails if the file cannot hold `numbers` more numbers, so that they are safe to allocate.
    #[inline]
    pub fn check_room(&mut self, numbers: usize, what: impl Display) -> Result<()> {
        let limit = match self.length {
            Some(bytes) if numbers > MODEST_CLAIM && numbers as u64 > bytes / 2 => {
                format!("the file has only {bytes} bytes")
            }
            None if numbers.saturating_add(self.words_read) > MAX_NUMBERS => {
                format!("a compressed or piped file may hold only {MAX_NUMBERS} in all")
            }
            _ => return Ok(()),
        };
        Err(self.error(format_args!("{what} calls for at least {numbers} numbers, but {limit}")))
    }

    /// Whether the file ends with the current word, and no line break.
    pub fn is_last_byte(&self) -> bool {
        self.is_last_window && self.end == self.whole
    }

    pub fn bytes_read(&self) -> usize {
        self.bytes_read
    }

    /// The line of the current word.
    pub fn line(&mut self) -> usize {
        // Counting in bytes lets the compiler use full vectors.
        let breaks = |text: &[u8]| text.iter().map(|&byte| u8::from(byte == b'\n')).sum::<u8>();
        let passed = self.window[self.counted..self.start].chunks(128);
        self.line += passed.map(|text| usize::from(breaks(text))).sum::<usize>();
        self.counted = self.start;
        self.line
    }

    #[cold]
    pub fn error(&mut self, problem: impl Display) -> Error {
        let line = self.line();
        self.error_at(line, problem)
    }

    #[cold]
    pub fn error_at(&self, line: usize, problem: impl Display) -> Error {
        Error::Parse { path: self.path.into(), line, problem: problem.to_string() }
    }

    /// The error for a current word that is not `what`.
    #[cold]
    pub fn unexpected(&mut self, what: &dyn Display) -> Error {
        let word = self.text();
        let (shown, rest) =
            word.split_at(word.char_indices().nth(40).map_or(word.len(), |(at, _)| at));
        let dots = if rest.is_empty() { "" } else { "..." };
        let problem = format!("expected {what}, but found {:?}", format!("{shown}{dots}"));
        self.error(problem)
    }

    #[cold]
    fn cut_short(&mut self, what: &dyn Display) -> Error {
        self.error(format_args!("expected {what}, but the file ends"))
    }

    /// A quoted word ends on its line. A backslash hides the byte after it.
    fn take_quoted(&mut self, mut from: usize) -> Result<()> {
        let mut at = from + 1;
        loop {
            match self.window[..self.whole].get(at) {
                Some(b'"') => break,
                Some(b'\\') => at += 2,
                Some(byte) if *byte != b'\n' => at += 1,
                None if from > 0 && !self.is_last_window => {
                    self.whole = from;
                    self.slide()?;
                    (from, at) = (0, at - from);
                }
                _ => {
                    self.start = from;
                    return Err(self.error("a quote is not closed"));
                }
            }
        }
        (self.start, self.end) = (from, at + 1);
        Ok(())
    }

    #[cold]
    fn skip_comment(&mut self, from: usize) -> Result<()> {
        let is_block = self.window[from..].starts_with(b"/*");
        self.end = if is_block { from + 2 } else { from };
        loop {
            let rest = &self.window[self.end..self.whole];
            let end = match is_block {
                true => rest.windows(2).position(|pair| pair == b"*/").map(|at| at + 2),
                false => rest.iter().position(|byte| b"\r\n".contains(byte)),
            };
            self.end += end.unwrap_or(rest.len());
            if end.is_some() || !self.slide()? {
                return Ok(());
            }
        }
    }

    /// Moves the window past its whole words; false if no text is left.
    #[cold]
    fn slide(&mut self) -> Result<bool> {
        if self.is_last_window {
            return Ok(false);
        }
        self.interrupt.check()?;
        self.start = self.whole;
        self.line();
        self.window.truncate(WINDOW);
        self.window.drain(..self.whole);
        (self.start, self.end, self.counted) = (0, 0, 0);

        let space = WINDOW - self.window.len();
        let read = self.source.by_ref().take(space as u64).read_to_end(&mut self.window);
        self.bytes_read += read.map_err(|error| self.unreadable(error))?;
        if self.bytes_read > SPARE_BYTES + BYTES_PER_WORD * self.words_read {
            let (bytes, words) = (self.bytes_read, self.words_read);
            return Err(self.error(format_args!("{bytes} bytes hold only {words} words")));
        }

        self.is_last_window = self.window.len() < WINDOW;
        let last_gap =
            self.window.iter().rposition(|&byte| self.syntax.class(byte) < Class::Letter);
        self.whole = match last_gap {
            _ if self.is_last_window => self.window.len(),
            Some(at @ 1..) => at,
            _ => return Err(self.error(format_args!("a word runs on for {WINDOW} bytes"))),
        };
        self.check_text()?;
        self.window.extend([0; KEY_BYTES]);
        Ok(true)
    }

    /// UTF-16 without a byte order mark would pass for UTF-8, but for its zero bytes.
    fn check_text(&mut self) -> Result<()> {
        let text = &self.window[..self.whole];
        self.start = match str::from_utf8(text).map(|text| text.find('\0')) {
            Ok(None) => return Ok(()),
            Ok(Some(at)) => at,
            Err(error) => error.valid_up_to(),
        };
        Err(self.error(format_args!(
            "this is not UTF-8 text; save it as that, or if it is compressed, end its name in .gz, \
             .xz or .bz2. The formats that are read are {READABLE}"
        )))
    }

    fn unreadable(&mut self, error: io::Error) -> Error {
        if error.raw_os_error().is_some() {
            return name_error(self.path, error);
        }
        self.start = self.window.len();
        self.error(format_args!("the compressed data is damaged or cut short ({error})"))
    }
}

fn opens_comment(text: &[u8]) -> bool {
    matches!(text, [b'/', b'/' | b'*', ..])
}
