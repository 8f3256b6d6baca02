//! Works out which number the server's own command will write, before that command runs. A command that will write
//! nothing, such as SET with NX on a key that exists, then reserves nothing.
//!
//! The server still decides what the command does. If this file misses a write, the engine notices the number
//! afterwards. If the ledger does not cover that number, the client gets an error in place of the reply.

use std::ffi::CStr;

use xxhash_rust::xxh3::xxh3_64;

use super::filter;
use super::verbs::VerbKind;
use crate::engine::{KeyContent, Write, WriteKind};
use crate::ffi::{self, Arg, Ctx, parse_integer};
use crate::host::server::dialect::Dialect;

/// The options of one group exclude each other.
const EXPIRY: &[&str] = &["EX", "PX", "EXAT", "PXAT", "KEEPTTL", "PERSIST"];
const CONDITION: &[&str] = &["NX", "XX", "IFEQ", "IFNE", "IFDEQ", "IFDNE"];
const AMOUNT: &[&str] = &["BYINT", "BYFLOAT"];
const OF_SET: &[&[&str]] = &[EXPIRY, CONDITION, &["GET"]];
const OF_INCREX: &[&[&str]] = &[
    EXPIRY,
    CONDITION,
    AMOUNT,
    &["LBOUND"],
    &["UBOUND"],
    &["SATURATE"],
    &["ENX"],
];
const WITH_NO_VALUE: [&str; 7] = ["KEEPTTL", "PERSIST", "NX", "XX", "GET", "SATURATE", "ENX"];

/// Returns `None` if the command will fail, or will write no integer. `before` is what the key holds now.
pub fn foresee(
    dialect: &Dialect,
    ctx: Ctx,
    kind: VerbKind,
    words: &[Arg],
    before: KeyContent,
) -> Option<Write> {
    let integer = |index: usize| parse_integer(words[index].bytes());
    let options = options_of(dialect, kind, words)?;
    let number = match kind {
        VerbKind::Get => return None,
        VerbKind::Incr => before.number()?.checked_add(1)?,
        VerbKind::IncrBy => before.number()?.checked_add(integer(2)?)?,
        VerbKind::DecrBy => before.number()?.checked_add(integer(2)?.checked_neg()?)?,
        VerbKind::IncrEx if !ctx.has_command(b"INCREX", 2) => return None,
        VerbKind::IncrEx => options.increased(before.number()?)?,
        VerbKind::Set | VerbKind::SetWith(_) => integer(2)?,
        VerbKind::SetEx(_) => integer(3)?,
    };
    let is_allowed = |&(name, value): &(&str, &[u8])| allows(name, value, before);
    options.0.iter().all(is_allowed).then(|| Write {
        number,
        kind: write_kind(ctx, kind, words[1], &options),
        sets_expiry: options.expiry().is_some(),
    })
}

/// The command, such as PEXPIRE, and the argument that give a key the same expiry as this SET would. Returns `None` if
/// the SET has no expiry.
pub fn expiry<'a>(
    dialect: &Dialect,
    kind: VerbKind,
    words: &[Arg<'a>],
) -> Option<(&'static CStr, &'a [u8])> {
    options_of(dialect, kind, words)?.expiry()
}

/// Returns `None` if the server would refuse the command's options.
fn options_of<'a>(
    dialect: &Dialect,
    kind: VerbKind,
    words: &[Arg<'a>],
) -> Option<CommandOptions<'a>> {
    match kind {
        VerbKind::IncrEx => CommandOptions::read(&words[2..], OF_INCREX, &dialect.increx),
        VerbKind::Set => CommandOptions::read(&words[3..], OF_SET, &dialect.set),
        VerbKind::SetEx(unit) => Some(CommandOptions(vec![(unit, words[2].bytes())])),
        VerbKind::SetWith(option) => Some(CommandOptions(vec![(option, b"")])),
        _ => Some(CommandOptions::default()),
    }
}

fn write_kind(ctx: Ctx, kind: VerbKind, key: Arg, options: &CommandOptions) -> WriteKind {
    let is_watched = || filter::with_notes(ctx.lock(), |notes| notes.watched.contains(key.bytes()));
    let is_compared = options.has("IFEQ") || options.has("IFDEQ");
    match kind {
        _ if !kind.is_set() => WriteKind::Increment,
        _ if ctx.is_script() => WriteKind::Script { is_compared },
        _ if ctx.is_multi() && is_watched() => WriteKind::Watched,
        _ if is_compared => WriteKind::Compared,
        _ if ctx.is_multi() || options.has("IFNE") || options.has("IFDNE") => WriteKind::Unchecked,
        _ => WriteKind::Plain,
    }
}

/// Each option's name and value. The value is empty for an option such as NX.
#[derive(Default)]
struct CommandOptions<'a>(Vec<(&'static str, &'a [u8])>);

impl<'a> CommandOptions<'a> {
    fn read(words: &[Arg<'a>], groups: &[&[&'static str]], documented: &[Vec<u8>]) -> Option<Self> {
        let mut options = Self::default();
        let mut words = words.iter().map(|it| it.bytes());
        while let Some(word) = words.next() {
            let is_it = |name: &&str| name.as_bytes().eq_ignore_ascii_case(word);
            let group = groups.iter().find(|group| group.iter().any(is_it))?;
            let name = group.iter().copied().find(is_it)?;
            // If `rename-command` has taken COMMAND away, there are no docs, and every option counts as known.
            let is_known =
                documented.is_empty() || documented.iter().any(|it| it == name.as_bytes());
            if !is_known || group.iter().any(|it| options.has(it)) {
                return None;
            }
            let value = if WITH_NO_VALUE.contains(&name) {
                b""
            } else {
                words.next()?
            };
            options.0.push((name, value));
        }
        Some(options)
    }

    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|option| option.0 == name)
    }

    fn expiry(&self) -> Option<(&'static CStr, &'a [u8])> {
        self.0.iter().find_map(|&(name, time)| match name {
            "EX" => Some((c"EXPIRE", time)),
            "PX" => Some((c"PEXPIRE", time)),
            "EXAT" => Some((c"EXPIREAT", time)),
            "PXAT" => Some((c"PEXPIREAT", time)),
            _ => None,
        })
    }

    /// The value of the option `name`. With BYFLOAT it may be written as a float, but only a whole number counts.
    fn number(&self, name: &str, default: i64) -> Option<i64> {
        let Some(&(_, text)) = self.0.iter().find(|option| option.0 == name) else {
            return Some(default);
        };
        let as_float = || {
            let number: f64 = str::from_utf8(text).ok()?.parse().ok()?;
            (self.has("BYFLOAT") && number == (number as i64) as f64).then_some(number as i64)
        };
        parse_integer(text).or_else(as_float)
    }

    /// The number that INCREX writes into a key that holds `before`.
    fn increased(&self, before: i64) -> Option<i64> {
        let by = self.number("BYFLOAT", self.number("BYINT", 1)?)?;
        let low = self.number("LBOUND", i64::MIN)?;
        let high = self.number("UBOUND", i64::MAX)?;
        if low > high || self.has("ENX") && self.expiry().is_none() {
            return None;
        }
        let after = if self.has("SATURATE") {
            before.saturating_add(by).clamp(low, high)
        } else {
            before
                .checked_add(by)
                .filter(|it| (low..=high).contains(it))?
        };
        after.checked_sub(before).map(|_| after)
    }
}

/// Whether this option lets its command write a key that holds `before`.
fn allows(name: &str, value: &[u8], before: KeyContent) -> bool {
    let ends_in_time = |unit_ms: i64, from_ms: i64| {
        let time = parse_integer(value).filter(|&it| it > 0);
        time.and_then(|it| it.checked_mul(unit_ms)?.checked_add(from_ms))
            .is_some()
    };
    let is_equal = || parse_integer(value).map(KeyContent::Number) == Some(before);
    let has_digest = || match before {
        KeyContent::Number(number) => {
            let digest = xxh3_64(number.to_string().as_bytes());
            value.eq_ignore_ascii_case(format!("{digest:016x}").as_bytes())
        }
        _ => false,
    };
    match name {
        "EX" => ends_in_time(1000, ffi::now_ms()),
        "PX" => ends_in_time(1, ffi::now_ms()),
        "EXAT" => ends_in_time(1000, 0),
        "PXAT" => ends_in_time(1, 0),
        "NX" => before == KeyContent::Nothing,
        "XX" => before != KeyContent::Nothing,
        "GET" | "IFNE" | "IFDNE" if before == KeyContent::OtherType => false,
        "IFEQ" => is_equal(),
        "IFNE" => !is_equal(),
        "IFDEQ" => has_digest(),
        "IFDNE" => before == KeyContent::Nothing || value.len() == 16 && !has_digest(),
        _ => true,
    }
}
