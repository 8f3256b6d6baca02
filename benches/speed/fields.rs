//! What the standard check digits and `{doy}` cost. The goal for each row is 0.8x or more.

use crate::measure::{Bar, PIPELINED, compare, print_header, side};
use crate::support::harness::Server;

/// A label, a template, and the template to compare it with. Each has room for a billion IDs or more.
const PAIRS: [[&str; 3]; 4] = [
    [
        "`{check:luhn}` / the same template without it",
        "0004217{seq:10}{check:luhn}",
        "0004217{seq:10}",
    ],
    [
        "`{check:gs1}` / the same template without it",
        "02001234{seq:9}{check:gs1}",
        "02001234{seq:9}",
    ],
    [
        "`{check:rf}`, 25 characters / the same template without it",
        "RF{check:rf}INV{yyyy}{seq:14}",
        "RFINV{yyyy}{seq:14}",
    ],
    [
        "`{doy}` / `{MM}{dd}`",
        "L{yy}{doy}-{seq:10}",
        "L{yy}{MM}{dd}-{seq:10}",
    ],
];

pub fn measure() -> Vec<Bar> {
    let server = Server::start("");
    print_header();
    for (row, [label, with, without]) in PAIRS.into_iter().enumerate() {
        let lines = [("a", with), ("b", without)].map(|(name, template)| {
            let create = format!("IDGEN.CREATE {name}{row} SEQUENCE FORMAT {template}");
            server.client().run(&create);
            format!("IDGEN.NEXT {name}{row}")
        });
        compare(
            label,
            PIPELINED,
            lines.each_ref().map(|it| side(&server, it)),
        );
    }
    Vec::new()
}
