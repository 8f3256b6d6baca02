//! A definition as CREATE takes it, for replies and errors. The secret is never shown.

use std::fmt;

use super::alphabet::Alphabet;
use super::calendar::{Unit, YearStart};
use super::definition::{Definition, Kind};
use super::template::Template;
use super::zone::Zone;

impl Definition {
    pub fn kind_name(&self) -> &'static str {
        match self.kind() {
            Kind::Timestamp(_) => "TIMESTAMP",
            Kind::Sequence(_) => "SEQUENCE",
            Kind::Snowflake(_) => "SNOWFLAKE",
        }
    }

    /// Every option that this kind of generator has, with its value. The value is `None` if the option is not in use.
    fn options(&self) -> Vec<(&'static str, Option<String>)> {
        let set = |name, value: &dyn fmt::Display| (name, Some(value.to_string()));
        let epoch = |epoch_ms| set("EPOCH", &Zone::default().rfc3339(epoch_ms));
        let format = ("FORMAT", self.template().map(|f| f.source().to_owned()));
        let mut options = match self.kind() {
            Kind::Timestamp(t) => vec![epoch(t.epoch_ms), set("NODEBITS", &t.node_bits), format],
            Kind::Sequence(s) => {
                let year_start = Some(self.year_start())
                    .filter(|&start| start != YearStart::JANUARY)
                    .map(YearStart::month_and_day);
                vec![
                    set("START", &s.start),
                    set("INCREMENT", &s.increment),
                    set("MAX", &s.max),
                    format,
                    ("RESET", s.reset.map(Unit::keyword).map(String::from)),
                    (
                        "YEARSTART",
                        year_start.map(|(month, day)| format!("{month:02}-{day:02}")),
                    ),
                ]
            }
            Kind::Snowflake(s) => {
                let bits = format!("{} {} {}", s.time_bits, s.node_bits, s.count_bits);
                vec![
                    epoch(s.epoch_ms),
                    set("TICK", &s.tick_ms),
                    set("BITS", &bits),
                    format,
                ]
            }
        };
        let alphabet = (self.template().map(Template::alphabet))
            .filter(|&alphabet| alphabet != Alphabet::Decimal);
        let is_own = |alphabet: &Alphabet| matches!(alphabet, Alphabet::Own(..));
        options.extend([
            (
                "ALPHABET",
                alphabet
                    .filter(|it| !is_own(it))
                    .map(|it| it.keyword().into()),
            ),
            (
                "CHARACTERS",
                alphabet
                    .filter(is_own)
                    .map(|it| it.characters().escape_ascii().to_string()),
            ),
            ("SCRAMBLE", self.scramble().map(|_| "(hidden)".into())),
            set("TZ", self.zone()),
        ]);
        options
    }

    /// The arguments of a CREATE that gives this definition. A SCRAMBLE secret is shown as `(hidden)`, which is too
    /// short to be a secret. So if someone copies these words into CREATE, they get an error, and not a generator with
    /// a secret that everyone knows.
    pub fn words(&self) -> Vec<String> {
        let mut words = vec![self.kind_name().to_owned()];
        for (name, value) in self.options() {
            let Some(value) = value else { continue };
            words.push(name.into());
            match name {
                "BITS" => words.extend(value.split(' ').map(String::from)),
                _ => words.push(value),
            }
        }
        words
    }

    /// How this definition differs from the `wanted` one.
    pub fn differences(&self, wanted: &Self) -> String {
        if self.kind_name() != wanted.kind_name() {
            return format!("it is a {}, not a {}", self.kind_name(), wanted.kind_name());
        }
        let shown = |value: Option<String>| value.unwrap_or_else(|| "unset".into());
        let mut differences: Vec<_> = (self.options().into_iter().zip(wanted.options()))
            .filter(|(have, want)| have != want)
            .map(|((name, have), (_, want))| {
                format!("{name} is {}, not {}", shown(have), shown(want))
            })
            .collect();
        if (self.scramble().zip(wanted.scramble())).is_some_and(|(a, b)| a.key() != b.key()) {
            differences.push("SCRAMBLE has another secret".into());
        }
        differences.join("; ")
    }
}

impl fmt::Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.words().join(" "))
    }
}
