//! Reads the settings that follow the library's path in `loadmodule` and MODULE LOAD.

use super::table::{LISTS, ModuleSetting, SETTINGS, find};
use super::text::{shown, words};
use crate::ffi::{Arg, Lock, ValueKind};
use crate::id::error::quoted;

/// Pairs each setting's name with its value. A list takes every word up to the next setting's name, because CONFIG
/// REWRITE writes the `loadmodule` line without the quotes around the list.
pub fn names_and_values<'a>(mut args: &[Arg<'a>]) -> Result<Vec<(Arg<'a>, Vec<u8>)>, String> {
    let mut pairs = Vec::new();
    while let Some((name, rest)) = args.split_first() {
        let is_list = find(name.bytes()).is_some_and(|it| LISTS.contains(&it.name));
        let length = if is_list {
            rest.iter()
                .take_while(|it| find(it.bytes()).is_none())
                .count()
        } else {
            1
        };
        let Some((value, rest)) = rest.split_at_checked(length) else {
            return Err(format!("the setting {} needs a value", shown(name.bytes())));
        };
        let value: Vec<_> = value.iter().map(|word| word.bytes()).collect();
        let value = value.join(&b' ');
        if is_list {
            check_has_no_setting(name.bytes(), &value)?;
        }
        pairs.push((*name, value));
        args = rest;
    }
    Ok(pairs)
}

pub fn set_argument(lock: Lock, name: &[u8], value: &[u8]) -> Result<(), String> {
    let Some(setting) = find(name) else {
        return Err(unknown_setting(name));
    };
    let accepted = match &setting.kind {
        ValueKind::Number(range, _) => format!("{} to {}", range.start(), range.end()),
        ValueKind::Flag(_) => "yes or no".into(),
        ValueKind::Text(_) => return setting.set(lock, value),
    };
    let refusal = |_| format!("{} must be {accepted}, not {}", quoted(name), shown(value));
    setting.set(lock, value).map_err(refusal)
}

/// Refuses a list that seems to have swallowed a misspelled setting. In `incr-prefixes id: node_id 3`, the words
/// `node_id` and `3` would otherwise become prefixes.
fn check_has_no_setting(list: &[u8], value: &[u8]) -> Result<(), String> {
    let words: Vec<_> = words(value).collect();
    // The first word is surely part of the list.
    for (index, word) in words.iter().enumerate().skip(1) {
        let has_value = words.get(index + 1).is_some_and(|next| is_value(next));
        if similar_setting(word).is_some() || has_value && is_name(word) {
            return Err(format!(
                "{}. If that word is meant as part of {}, write the list on a line of its own in redis.conf",
                unknown_setting(word),
                quoted(list)
            ));
        }
    }
    Ok(())
}

fn is_name(word: &[u8]) -> bool {
    word.iter()
        .all(|byte| byte.is_ascii_alphabetic() || b"-_.".contains(byte))
}

fn is_value(word: &[u8]) -> bool {
    let is = |value: &&str| word.eq_ignore_ascii_case(value.as_bytes());
    word.iter().all(u8::is_ascii_digit) || ["yes", "no", "serve", "hold"].iter().any(is)
}

fn unknown_setting(word: &[u8]) -> String {
    let names = SETTINGS.each_ref().map(|it| it.name.to_string_lossy());
    let advice = match similar_setting(word) {
        Some(setting) => format!(
            "write {}, a space and the value",
            setting.name.to_string_lossy()
        ),
        None if word.starts_with(b"#") => "put a comment on a line of its own".into(),
        None => format!("the settings are {}", names.join(", ")),
    };
    format!("unknown setting {}: {advice}", shown(word))
}

/// The setting that `word` misspells, as `ledger_url`, `--ledger-ulr` and `ledger-url=...` do.
fn similar_setting(word: &[u8]) -> Option<&'static ModuleSetting> {
    let name = word.split(|&byte| byte == b'=').next()?;
    // A word that does not end in a letter, such as `node-id:` or `node_id_`, is more likely a prefix of keys.
    if !is_name(name) || !name.last()?.is_ascii_alphabetic() {
        return None;
    }
    let letters = |text: &str| text.to_lowercase().replace(['-', '_', '.'], "");
    let typed = letters(str::from_utf8(name).ok()?);
    let typed = typed.strip_prefix("idgen").unwrap_or(&typed);
    SETTINGS.iter().find(|setting| {
        let correct = letters(&setting.name.to_string_lossy());
        strsim::osa_distance(typed, &correct) <= correct.len() / 5
    })
}
