//! A cursor over the tokens of one level of brackets.

use std::collections::VecDeque;

use proc_macro2::{Delimiter, Group, Ident, Spacing, Span, TokenStream, TokenTree};

/// A fragment that came through `macro_rules!` is wrapped in an invisible group. The methods that eat a name or a
/// bracket look inside one; the others leave it whole, so that `$e` keeps its precedence.
pub(super) struct Tokens {
    rest: VecDeque<TokenTree>,
    previous: Span,
}

impl Tokens {
    pub(super) fn new(stream: TokenStream, start: Span) -> Self {
        Self { rest: stream.into_iter().collect(), previous: start }
    }

    pub(super) fn inside(group: &Group) -> Self {
        Self::new(group.stream(), group.span())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub(super) fn to_stream(&self) -> TokenStream {
        self.rest.iter().cloned().collect()
    }

    /// Where the next token is, or the last one if there is no next.
    pub(super) fn span(&self) -> Span {
        self.rest.front().map_or(self.previous, TokenTree::span)
    }

    pub(super) fn previous_span(&self) -> Span {
        self.previous
    }

    pub(super) fn peek(&self, ahead: usize) -> Option<&TokenTree> {
        self.rest.get(ahead)
    }

    pub(super) fn next(&mut self) -> Option<TokenTree> {
        self.rest.pop_front().inspect(|token| self.previous = token.span())
    }

    pub(super) fn take_until(&mut self, is_end: impl Fn(&Self) -> bool) -> Self {
        let mut taken = Self { rest: VecDeque::new(), previous: self.previous };
        while !self.is_empty() && !is_end(self) {
            taken.rest.extend(self.next());
        }
        taken
    }

    pub(super) fn is_punct(&self, ahead: usize, symbol: char) -> bool {
        matches!(self.peek(ahead), Some(TokenTree::Punct(punct)) if punct.as_char() == symbol)
    }

    /// Whether `symbol` comes twice with no space between, as in `::` and `<<`.
    pub(super) fn is_doubled(&self, ahead: usize, symbol: char) -> bool {
        matches!(self.peek(ahead), Some(TokenTree::Punct(punct)) if punct.spacing() == Spacing::Joint)
            && self.is_punct(ahead, symbol)
            && self.is_punct(ahead + 1, symbol)
    }

    pub(super) fn is_word(&self, word: &str) -> bool {
        matches!(self.peek(0), Some(TokenTree::Ident(ident)) if ident == word)
    }

    /// Whether `name:` comes next.
    pub(super) fn is_label(&self) -> bool {
        matches!(self.peek(0), Some(TokenTree::Ident(_))) && self.is_punct(1, ':') && !self.is_doubled(1, ':')
    }

    pub(super) fn eat_punct(&mut self, symbol: char) -> Option<TokenTree> {
        if self.is_punct(0, symbol) { self.next() } else { None }
    }

    pub(super) fn eat_word(&mut self, word: &str) -> Option<Ident> {
        self.open_invisible();
        if self.is_word(word) { self.eat_ident() } else { None }
    }

    pub(super) fn eat_ident(&mut self) -> Option<Ident> {
        self.open_invisible();
        let TokenTree::Ident(ident) = self.peek(0)?.clone() else { return None };
        self.next();
        Some(ident)
    }

    pub(super) fn eat_group(&mut self, delimiter: Delimiter) -> Option<Group> {
        self.open_invisible();
        let TokenTree::Group(group) = self.peek(0)?.clone() else { return None };
        (group.delimiter() == delimiter).then(|| self.next()).map(|_| group)
    }

    pub(super) fn open_invisible(&mut self) {
        while let Some(TokenTree::Group(group)) = self.rest.front()
            && group.delimiter() == Delimiter::None
        {
            let inner: Vec<_> = group.stream().into_iter().collect();
            self.rest.pop_front();
            inner.into_iter().rev().for_each(|token| self.rest.push_front(token));
        }
    }
}
