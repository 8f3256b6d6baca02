//! Runs the manual's runbooks by their own text, on real servers and under load.
//!
//! `page` reads the blocks of code from a page, and `site` runs them with this machine's ports and paths. Each other
//! file follows one page.

mod backup;
mod doubt;
mod erasing;
mod leaving;
mod moving_in;
mod moving_the_ledger;
mod page;
mod recipes;
mod setting_up;
mod site;

use std::fs;

pub use page::{blocks, pages};

/// A runbook that is added to the manual, or renamed, must get a test here.
#[test]
fn every_section_with_shell_commands_has_a_test() {
    let files = fs::read_dir("tests/server/runbooks").unwrap();
    let tests: String = files
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    let mut sections = 0;
    for (path, text) in pages() {
        for section in format!("\n{text}").split("\n#") {
            if section.contains("```shell") {
                let heading = section
                    .lines()
                    .next()
                    .unwrap()
                    .trim_start_matches(['#', ' ']);
                let is_tested = tests.contains(&format!("\"{heading}\""));
                assert!(is_tested, "no test runs {heading:?} of {}", path.display());
                sections += 1;
            }
        }
    }
    assert!(sections >= 15, "only {sections} sections were found");
}
