//! The grammar of event strings and of sysfs event files. It knows no names.

use std::ops::Range;

use super::error::{EventError, Result};

const MAX_STRING_BYTES: usize = 64 << 10;
const MAX_WORD_BYTES: usize = 255;
const MAX_TERMS: usize = 64;
const MAX_SUFFIXES: usize = 16;

/// A piece of the input, with its place.
#[derive(Clone, Copy, Debug)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    pub start: usize,
    pub end: usize,
}

impl<'a> Word<'a> {
    pub fn new(text: &'a str, start: usize) -> Self {
        Self { text, start, end: start + text.len() }
    }

    pub fn span(self) -> Range<usize> {
        self.start..self.end
    }

    pub fn is(self, name: &str) -> bool {
        self.text.eq_ignore_ascii_case(name)
    }

    pub fn error(self, message: impl Into<String>) -> EventError {
        EventError::new(message).at(self.span())
    }

    pub fn number(self) -> Result<u64> {
        number(self.text).ok_or_else(|| {
            self.error(format!("`{}` is not a decimal or 0x number of up to 64 bits", self.text))
        })
    }
}

/// `key` or `key=value`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term<'a> {
    pub key: Word<'a>,
    pub value: Option<Word<'a>>,
}

/// One event: `head:suffix:suffix/terms/modifiers`, of which only the head is required.
#[derive(Debug)]
pub(super) struct Spec<'a> {
    pub whole: Word<'a>,
    pub head: Word<'a>,
    /// Modifiers, unit masks or the name of a tracepoint: only the machine can tell which.
    pub suffixes: Vec<Term<'a>>,
    /// A breakpoint's, as in `mem:0x1000/8`.
    pub length: Option<Word<'a>>,
    pub terms: Option<Vec<Term<'a>>>,
    /// Those after the terms, and those of the group.
    pub modifiers: Vec<Word<'a>>,
}

/// What stands between two commas of a list.
#[derive(Debug)]
pub(super) enum Item<'a> {
    Single(Spec<'a>),
    Group(Vec<Spec<'a>>),
}

pub(super) fn parse_list(input: &str) -> Result<Vec<Item<'_>>> {
    if input.len() > MAX_STRING_BYTES {
        let limit = MAX_STRING_BYTES >> 10;
        return Err(EventError::new(format!("the event string is over the limit of {limit} KiB")));
    }
    let mut parser = Parser { input, at: 0 };
    let items = parser.separated(None, Parser::item)?;
    if items.is_empty() {
        return Err(EventError::new("no event was given"));
    }
    Ok(items)
}

/// The terms that define a named event.
pub(super) fn parse_terms(input: &str) -> Result<Vec<Term<'_>>> {
    Parser { input, at: 0 }.terms(None)
}

/// Decimal, or hexadecimal after `0x`.
pub(super) fn number(text: &str) -> Option<u64> {
    if strip_prefix(text, "0x").is_some() { hex(text) } else { text.parse().ok() }
}

pub(super) fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(strip_prefix(text, "0x").unwrap_or(text), 16).ok()
}

/// `r1a` or `r0x1a`.
pub(super) fn raw_code(name: &str) -> Option<u64> {
    hex(strip_prefix(name, "r")?)
}

/// Like [`str::strip_prefix`], in any letter case.
pub(super) fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then_some(rest)
}

fn starts_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_*?[".contains(c)
}

fn continues_word(c: char) -> bool {
    starts_word(c) || "-.]!".contains(c)
}

struct Parser<'a> {
    input: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    /// Items between commas or line ends, up to `close` or else the end. Empty ones are skipped.
    fn separated<T>(
        &mut self,
        close: Option<char>,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut separated = true;
        loop {
            match (self.peek(), close) {
                (Some(',' | '\n' | '\r'), _) => {
                    self.at += 1;
                    separated = true;
                }
                (next, _) if next == close => {
                    self.at += close.map_or(0, char::len_utf8);
                    return Ok(items);
                }
                (Some(_), _) if separated => {
                    items.push(item(self)?);
                    separated = false;
                }
                (_, Some(close)) => return Err(self.expected(&format!("`,` or `{close}`"))),
                (_, None) => return Err(self.expected("`,`")),
            }
        }
    }

    fn item(&mut self) -> Result<Item<'a>> {
        let start = self.at;
        // A group may have a name before its brace, which nothing shows.
        self.take_while(continues_word);
        if !self.eat('{') {
            self.at = start;
            return Ok(Item::Single(self.spec()?));
        }
        let mut members = self.separated(Some('}'), Self::spec)?;
        if members.is_empty() {
            return Err(EventError::new("the group is empty").at(start..self.at));
        }
        let modifiers = self.modifiers()?;
        members.iter_mut().for_each(|member| member.modifiers.extend(modifiers));
        Ok(Item::Group(members))
    }

    fn spec(&mut self) -> Result<Spec<'a>> {
        if self.peek() == Some('{') {
            return Err(EventError::new("groups do not nest").at(self.at..self.at + 1));
        }
        let head = self.word("an event")?;
        let (mut suffixes, mut length, mut terms, mut modifiers) = (vec![], None, None, vec![]);
        loop {
            if self.eat(':') {
                if self.peek() == Some(':') {
                    return Err(head.error("leave out libpfm's `PMU::` prefix"));
                }
                let key = self.word("modifiers or a name")?;
                let value = self.eat('=').then(|| self.word("a value")).transpose()?;
                if suffixes.len() == MAX_SUFFIXES {
                    return Err(key.error(format!("over the limit of {MAX_SUFFIXES} colons")));
                }
                suffixes.push(Term { key, value });
            } else if !self.eat('/') {
                break;
            } else if head.is("mem")
                && length.is_none()
                && self.peek().is_some_and(|c| c.is_ascii_digit())
            {
                length = Some(self.word("a length")?);
            } else {
                terms = Some(self.terms(Some('/'))?);
                modifiers.extend(self.modifiers()?);
                break;
            }
        }
        let whole = Word::new(self.input[head.start..self.at].trim_end(), head.start);
        Ok(Spec { whole, head, suffixes, length, terms, modifiers })
    }

    fn terms(&mut self, close: Option<char>) -> Result<Vec<Term<'a>>> {
        let mut count = 0;
        self.separated(close, |parser| {
            let key = parser.word("a term")?;
            count += 1;
            if count > MAX_TERMS {
                return Err(key.error(format!("over the limit of {MAX_TERMS} terms")));
            }
            Ok(Term { key, value: parser.eat('=').then(|| parser.value()).transpose()? })
        })
    }

    fn value(&mut self) -> Result<Word<'a>> {
        if let Some(quote) = ['\'', '"'].into_iter().find(|&quote| self.eat(quote)) {
            let value = self.take_while(|c| c != quote && !c.is_control());
            return if self.eat(quote) { Ok(value) } else { Err(self.expected("a closing quote")) };
        }
        let value = self.take_while(|c| continues_word(c) || c == ':');
        if value.text.is_empty() { Err(self.expected("a value")) } else { Ok(value) }
    }

    fn modifiers(&mut self) -> Result<Option<Word<'a>>> {
        let present = self.eat(':') || self.peek().is_some_and(starts_word);
        present.then(|| self.word("modifiers")).transpose()
    }

    /// No word has a slash or begins with a dot, so each is safe as a file name.
    fn word(&mut self, what: &str) -> Result<Word<'a>> {
        if !self.peek().is_some_and(starts_word) {
            return Err(self.expected(what));
        }
        let word = self.take_while(continues_word);
        if word.text.len() > MAX_WORD_BYTES {
            return Err(word.error(format!("a name is over the limit of {MAX_WORD_BYTES} bytes")));
        }
        Ok(word)
    }

    fn take_while(&mut self, accept: impl Fn(char) -> bool) -> Word<'a> {
        let (start, rest) = (self.at, &self.input[self.at..]);
        self.at += rest.find(|c| !accept(c)).unwrap_or(rest.len());
        Word::new(&self.input[start..self.at], start)
    }

    /// The next character after any spaces. Line ends are not spaces: they separate items.
    fn peek(&mut self) -> Option<char> {
        self.take_while(|c| (c.is_whitespace() && c != '\n' && c != '\r') || c == '\u{feff}');
        self.input[self.at..].chars().next()
    }

    fn eat(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        if found {
            self.at += wanted.len_utf8();
        }
        found
    }

    fn expected(&mut self, what: &str) -> EventError {
        let (found, width) = match self.peek() {
            Some(c) => (format!("`{}`", c.escape_debug()), c.len_utf8()),
            None => ("the end".into(), 0),
        };
        EventError::new(format!("expected {what}, found {found}")).at(self.at..self.at + width)
    }
}
