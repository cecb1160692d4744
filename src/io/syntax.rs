//! How each format splits its text into words.

/// What a byte does. Those from `Letter` on may continue a word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Blank,
    /// A word by itself.
    Mark,
    /// Opens and closes a word that may hold any class.
    Quote,
    Letter,
    /// At the start of a word, hides the rest of its line.
    Comment,
    /// At the start of a word, may open a comment as in C.
    Slash,
}

/// The class of each byte.
pub struct Syntax([Class; 256]);

pub static WORDS: Syntax = Syntax::words();
pub static UAI: Syntax = Syntax::words().with(b"c", Class::Comment);
pub static DIMACS: Syntax = Syntax::words().with(b"c", Class::Comment);
pub static WCSP: Syntax = Syntax::words().with(b"#", Class::Comment);
pub static CFN: Syntax = Syntax::words()
    .with(b",:", Class::Blank)
    .with(b"{}[]", Class::Mark)
    .with(b"\"", Class::Quote)
    .with(b"#", Class::Comment);
pub static BIF: Syntax = Syntax::words()
    .with(b"{}[]()|,;", Class::Mark)
    .with(b"\"", Class::Quote)
    .with(b"/", Class::Slash);

impl Syntax {
    /// Spaces and control characters part the words.
    const fn words() -> Self {
        let (mut classes, mut byte) = ([Class::Letter; 256], 0);
        while byte <= b' ' {
            classes[byte as usize] = Class::Blank;
            byte += 1;
        }
        Self(classes)
    }

    const fn with(mut self, mut bytes: &[u8], class: Class) -> Self {
        while let [byte, rest @ ..] = bytes {
            self.0[*byte as usize] = class;
            bytes = rest;
        }
        self
    }

    #[inline(always)]
    pub fn class(&self, byte: u8) -> Class {
        self.0[byte as usize]
    }
}
