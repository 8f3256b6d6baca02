//! Matches the patterns of Redis's SCAN: `*`, `?`, `[a-z]`, `[^a]` and `\`. The module API has no matcher.

pub const MAX_PATTERN_BYTES: usize = 256;

/// Takes at most `pattern.len() * text.len()` steps, since only the last `*` is ever tried again.
pub fn matches(mut pattern: &[u8], mut text: &[u8]) -> bool {
    let mut after_star = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            pattern = rest;
            after_star = Some((rest, text));
            continue;
        }
        let Some((&byte, more)) = text.split_first() else {
            return pattern.is_empty();
        };
        (pattern, text) = match (take_one(pattern, byte), after_star) {
            (Some(rest), _) => (rest, more),
            (None, Some((rest, [_, later @ ..]))) => *after_star.insert((rest, later)),
            (None, _) => return false,
        };
    }
}

/// What follows the pattern's first element, if that matches `byte`.
fn take_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (is_negated, mut class) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => return Some(rest),
        [b'[', b'^', class @ ..] => (true, class),
        [b'[', class @ ..] => (false, class),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => {
            return (*literal == byte).then_some(rest);
        }
    };
    let mut is_in = false;
    loop {
        let (low, high);
        (low, high, class) = match class {
            [b'\\', one, rest @ ..] => (one, one, rest),
            [b']', rest @ ..] | rest @ [] => return (is_in != is_negated).then_some(rest),
            [from, b'-', to, rest @ ..] => (from.min(to), from.max(to), rest),
            [one, rest @ ..] => (one, one, rest),
        };
        is_in |= (low..=high).contains(&&byte);
    }
}
