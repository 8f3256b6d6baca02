//! Checks alphabets, the check character and SCRAMBLE.

use std::collections::HashSet;

use fpe::ff1::{FF1, FlexibleNumeralString};
use proptest::prelude::*;

use super::arbitrary::{
    SECRET, START_MS, alphabet, config, created, defined, issue, next, option_for, parse,
};
use crate::engine::testing::Generator;
use crate::engine::{Node, Request};
use crate::id::alphabet::Alphabet;
use crate::id::scramble::Scramble;
use crate::stored::record::Record;

/// Samples 7 to 9 of NIST's "FF1 samples", which are those for AES-256.
#[test]
fn scrambling_gives_the_nist_vectors() {
    let halves = [
        0x2B7E1516_28AED2A6_ABF71588_09CF4F3C_u128,
        0xEF4359D8_D580AA4F_7F036D6F_04FC6A94,
    ];
    let key = halves.map(u128::to_be_bytes).concat().try_into().unwrap();
    for (alphabet, tweak, plain, hidden) in [
        (Alphabet::Decimal, "", "0123456789", "6657667009"),
        (Alphabet::Decimal, "9876543210", "0123456789", "1001623463"),
        (
            Alphabet::Base36,
            "7777pqrs777",
            "0123456789ABCDEFGHI",
            "XS8A0AZH2AVYALYZUWD",
        ),
    ] {
        let (scramble, mut field) = (Scramble::new(key, alphabet), plain.as_bytes().to_vec());
        scramble.hide(tweak.as_bytes(), &mut field, 0);
        assert_eq!(field, hidden.as_bytes());
        assert_eq!(
            scramble.reveal(tweak.as_bytes(), &field).unwrap(),
            plain.as_bytes()
        );
    }
}

#[test]
fn a_scrambled_field_gives_each_number_once_across_restarts() {
    let mut generator = created(
        defined(&format!(
            "SEQUENCE START 0 FORMAT {{seq:6}} SCRAMBLE {SECRET}"
        )),
        1,
    );
    let mut is_seen = vec![false; 1_000_000];
    for _ in 0..1000 {
        if generator.can_release() {
            generator.draft_release();
        }
        generator = Generator::of(
            Record::decode(&generator.record().encode()).unwrap(),
            Default::default(),
        );
        let grant = issue(
            &mut generator,
            &Request {
                ids: 1000,
                ..Request::ONE
            },
            START_MS,
        )
        .unwrap();
        grant.render(
            &generator.record().states[0].definition,
            0..1000,
            &mut Vec::new(),
            |id| {
                is_seen[Alphabet::Decimal.read(id).unwrap() as usize] = true;
            },
        );
    }
    assert!(!is_seen.contains(&false));
    assert!(issue(&mut generator, &Request::ONE, START_MS).is_err());
}

#[test]
fn an_unpadded_field_needs_a_separator_outside_the_alphabet() {
    for (alphabet, literal, is_accepted) in [
        ("DECIMAL", "A", true),
        ("HEX", "A", false),
        ("HEX", "a", false),
        ("HEX", "G", true),
        ("BASE32", "O", false),
        ("BASE32", "U", true),
        ("BASE36", "U", false),
        ("BASE62", "u", false),
        ("BASE62", "-", true),
    ] {
        let line = format!("SEQUENCE FORMAT {{node}}{literal}{{seq}} ALPHABET {alphabet}");
        assert_eq!(parse(&line).is_ok(), is_accepted, "{line}");
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_single_wrong_character_is_caught(alphabet in alphabet(), start in 0..1_u64 << 40, width in 0..2_usize) {
        let (template, start) = match alphabet.radix() {
 10.. => (["{yy}-{seq}{check}", "{yy}-{seq:14}{check}"][width], start),
 _ => (["{seq}{check}", "{seq:14}{check}"][width], start % 10_000),
};
        let definition = defined(&format!("SEQUENCE START {start} FORMAT {template} {}", option_for(alphabet)));
        let id = next(&mut created(definition.clone(), 1), START_MS).into_bytes();
        prop_assert_eq!(definition.decode(&id).unwrap().seq, start);
        for place in 0..id.len() {
            for &wrong in alphabet.characters().iter().filter(|&&wrong| wrong != id[place]) {
                let mut typed = id.clone();
                typed[place] = wrong;
                prop_assert!(definition.decode(&typed).is_err(), "{}", typed.escape_ascii());
            }
        }
    }

    /// Release 1.1 scrambled with the big integers of the crate `fpe`. The mapping is part of the stored format, so the
    /// results must stay the same.
    #[test]
    fn scrambling_agrees_with_ff1_on_big_integers(
        alphabet in alphabet(), key: [u8; 32], tweak: [u8; 8], picks in prop::collection::vec(any::<u16>(), 4..=32),
    ) {
        let plain: Vec<_> = picks.iter().map(|pick| pick % alphabet.radix() as u16).collect();
        let text = |values: &[u16]| values.iter().map(|&it| alphabet.characters()[usize::from(it)]).collect::<Vec<_>>();
        let cipher = FF1::<aes::Aes256>::new(&key, alphabet.radix()).unwrap();
        let Ok(hidden) = cipher.encrypt(&tweak, &FlexibleNumeralString::from(plain.clone())) else { return Ok(()) };
        let (scramble, mut field) = (Scramble::new(key, alphabet), text(&plain));
        scramble.hide(&tweak, &mut field, 0);
        prop_assert_eq!(&field, &text(&Vec::from(hidden)));
        prop_assert_eq!(scramble.reveal(&tweak, &field), Some(text(&plain)));
    }

    #[test]
    fn the_decimal_check_is_the_usual_luhn_digit(start in 0..1_u64 << 62, shift in 0..60) {
        let line = format!("SEQUENCE START {} FORMAT {{yyyy}}-{{seq}}{{check}}", start >> shift);
        let id = next(&mut created(defined(&line), 1), START_MS);
        prop_assert!(luhn::valid(&id.replace('-', "")), "{id}");
    }

    #[test]
    fn no_literal_makes_two_ids_equal(
        alphabet in alphabet(), between in "[01AaOUz-]{0,2}", is_node_first in any::<bool>(), width in 0..3_usize,
    ) {
        let node = ["{node}", "{node:2}", "{node:3}"][width];
        let [first, second] = if is_node_first { [node, "{seq}"] } else { ["{seq}", node] };
        let line = format!("SEQUENCE START 0 FORMAT {first}{between}{second} {}", option_for(alphabet));
        let Ok(wanted) = parse(&line) else { return Ok(()) };
        let mut seen = HashSet::new();
        for node in [0, 1, 10, 11] {
            let request = Request { ids: 700, node: Node::Given(node), ..Request::ONE };
            let grant = issue(&mut created(wanted.definition.clone(), 1), &request, START_MS).unwrap();
            grant.render(&wanted.definition, 0..700, &mut Vec::new(), |id| _ = seen.insert(id.to_vec()));
        }
        prop_assert_eq!(seen.len(), 4 * 700);
    }
}
