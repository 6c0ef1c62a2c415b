//! The meaning of the letters after an event.

use super::error::Result;
use super::syntax::{Term, Word};
use super::{Modifiers, Scope};

const LETTERS: &str = "ukhgipsdwber";

/// The index from which all of `suffixes` could be modifiers. Those before it are part of a name.
pub(super) fn first_possible(suffixes: &[Term]) -> usize {
    let is_name = |suffix: &Term| {
        suffix.value.is_none()
            && suffix.key.text.contains(|c: char| !LETTERS.contains(c.to_ascii_lowercase()))
    };
    suffixes.iter().rposition(is_name).map_or(0, |index| index + 1)
}

/// Combines an event's letters with its group's.
///
/// Case matters only for `h` (hypervisor) and `H` (host), the one pair that differs in a count.
pub(super) fn parse(words: &[Word]) -> Result<Modifiers> {
    let mut scope = Scope { user: false, kernel: false, hypervisor: false };
    let (mut guest, mut host, mut exclude_idle) = (false, false, false);
    for word in words {
        for (offset, letter) in word.text.char_indices() {
            let refuse = |why: &str| {
                let text = &word.text[offset..offset + letter.len_utf8()];
                let place = Word::new(text, word.start + offset);
                Err(place.error(format!("the modifier `{letter}` {why}")))
            };
            match letter.to_ascii_lowercase() {
                'u' => scope.user = true,
                'k' => scope.kernel = true,
                'h' if letter == 'H' => host = true,
                'h' => scope.hypervisor = true,
                'g' => guest = true,
                'i' => exclude_idle = true,
                // Precise samples, sample reads, pinning, weak groups and BPF change no count.
                'p' | 's' | 'd' | 'w' | 'b' => {}
                'e' => return refuse("(exclusive use of the PMU) is not supported"),
                'r' => {
                    return refuse("(retirement latency) needs sampling, and pmcount only counts");
                }
                _ => return refuse("is unknown; the usual ones are u (user) and k (kernel)"),
            }
        }
    }
    Ok(Modifiers {
        scope: (scope.user || scope.kernel || scope.hypervisor).then_some(scope),
        exclude_host: guest && !host,
        exclude_guest: host && !guest,
        exclude_idle,
    })
}
