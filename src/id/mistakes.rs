//! Finds definitions that are valid, but almost surely a typing error, such as `{mm}` (the minute) for the month.
//!
//! Only a new generator or a new FORMAT is refused for these. A stored generator with such a definition must keep working.

use super::definition::{Definition, Kind};
use super::error::{Result, invalid, quoted, require};
use super::layout::ID_BITS;
use super::template::{Field, Piece, Template};

const STRFTIME: [(&str, &str); 10] = [
    ("%Y", "{yyyy}"),
    ("%y", "{yy}"),
    ("%m", "{MM}"),
    ("%d", "{dd}"),
    ("%j", "{doy}"),
    ("%H", "{HH}"),
    ("%M", "{mm}"),
    ("%S", "{ss}"),
    ("%F", "{yyyy}-{MM}-{dd}"),
    ("%T", "{HH}:{mm}:{ss}"),
];

impl Definition {
    pub fn check_for_mistakes(&self, now_ms: i64) -> Result<()> {
        if let Some(template) = self.template() {
            check_template_is_meant(template)?;
        }
        let Some(lifetime) = self.limits().lifetime.filter(|span| span.end_ms <= now_ms) else {
            return Ok(());
        };
        let remedy = match self.kind() {
            Kind::Snowflake(s) if s.tick_ms < 1000 && s.time_bits <= 35 => format!(
                "{} bits are usually seconds, so add TICK 1000, or give the time more of the {ID_BITS} BITS",
                s.time_bits
            ),
            Kind::Snowflake(_) => "use a later EPOCH, a longer TICK or more BITS of time".into(),
            Kind::Timestamp(_) => "use a later EPOCH, such as EPOCH 2022-01-01".into(),
            Kind::Sequence(_) => "use a year of four digits".into(),
        };
        Err(invalid!(
            "this generator could issue no ID, because its time field ran out at {}: {remedy}",
            self.zone().rfc3339(lifetime.end_ms)
        ))
    }
}

pub fn check_template_is_meant(template: &Template) -> Result<()> {
    let source = template.source();
    let is_unseen = |each: char| each.is_whitespace() || each.is_control() || each == '\u{feff}';
    let trimmed = source.trim_matches(is_unseen);
    require!(
        trimmed == source,
        "FORMAT begins or ends with a space or a line break, which every ID would have: write {}",
        quoted(trimmed)
    );

    let fields: Vec<_> = template.fields().collect();
    let are_neighbours = |pair: [Field; 2]| fields.windows(2).any(|each| each == pair);
    let is_in_a_time = are_neighbours([Field::Hour, Field::Minute])
        || are_neighbours([Field::Minute, Field::Second]);
    let has_minute_for_month =
        template.has(Field::Minute) && !template.has(Field::Month) && !is_in_a_time;
    require!(
        !has_minute_for_month,
        "{{mm}} is the minute, and {{MM}} the month: write {}",
        quoted(source.replace("{mm}", "{MM}"))
    );
    let has_month_for_minute = are_neighbours([Field::Hour, Field::Month])
        && !template.has_any([Field::Minute, Field::Day]);
    require!(
        !has_month_for_minute,
        "{{MM}} is the month, and {{mm}} the minute: write {}",
        quoted(source.replace("{MM}", "{mm}"))
    );

    let mut respelled = source.to_owned();
    for piece in template.pieces() {
        if let Piece::Text(text) = piece {
            let text = String::from_utf8_lossy(text);
            for part in text.split(['{', '}']) {
                if let Some(fields) = from_strftime(part).or_else(|| from_letters(part)) {
                    respelled = respelled.replacen(part, &fields, 1);
                }
            }
        }
    }
    require!(
        respelled == source,
        "FORMAT has a date pattern of another tool, which idgen would copy into every ID as plain text: write {}",
        quoted(respelled)
    );
    Ok(())
}

/// Turns strftime codes such as `%Y%m%d` into fields. `None` if there are none. A code that begins a word, as in
/// `10%discount`, is ordinary text.
fn from_strftime(text: &str) -> Option<String> {
    let is_code = |(code, _): &(&str, &str)| {
        let mut afters = text.split(code).skip(1);
        afters.any(|after| !after.starts_with(|next: char| next.is_ascii_alphabetic()))
    };
    let replace = |text: String, (code, field): &(&str, &str)| text.replace(code, field);
    (STRFTIME.iter().any(is_code)).then(|| STRFTIME.iter().fold(text.to_owned(), replace))
}

/// Turns a date pattern such as `yyyyMMdd`, in any letter case, into fields. `None` if there is none. A single pair of
/// letters, as in `COMMON`, is ordinary text.
fn from_letters(text: &str) -> Option<String> {
    let lowercase = text.to_ascii_lowercase();
    let joined = lowercase.replace(['-', '/', '.', ':', '_'], "");
    let signs = ["yyyy", "yymm", "mmdd", "ddmm", "mmyy", "hhmm", "yyddd"];
    signs.iter().find(|sign| joined.contains(**sign))?;
    let mut fields = String::new();
    let mut at = 0;
    let mut has_hour = false;
    while let Some(next) = text[at..].chars().next() {
        let names = ["yyyy", "yy", "mm", "ddd", "dd", "hh", "ss"];
        let name = names
            .into_iter()
            .find(|name| lowercase[at..].starts_with(name));
        has_hour |= name == Some("hh");
        match name {
            Some("mm") if !has_hour => fields += "{MM}",
            Some("ddd") => fields += "{doy}",
            Some("hh") => fields += "{HH}",
            Some(name) => fields += &format!("{{{name}}}"),
            None => fields.push(next),
        }
        at += name.map_or(next.len_utf8(), str::len);
    }
    Some(fields)
}
