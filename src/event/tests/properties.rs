use std::collections::BTreeSet;

use fastrand::Rng;

use super::{Root, intel};
use crate::event::CpuList;

const SEED: u64 = 0x9e37_79b9;

#[test]
fn any_string_resolves_or_is_refused_at_a_place_in_it() {
    let pieces: Vec<_> = "cycles cs cpu/ mem-loads event= umask= inv name= mem: r1a 0x 7 99999999999999999999 imc/ ticks \
                          u k c= time / / , , : { } = ' ? * [ . - \u{e9} \n \t \0"
        .split(' ')
        .collect();
    let root = intel().uncore_box("uncore_imc_0", "9");
    let (machine, mut rng, mut accepted) = (root.machine(), Rng::with_seed(SEED), 0);
    for _ in 0..2000 {
        let text: String =
            (0..rng.usize(1..7)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        match machine.resolve_list(&text) {
            Ok(groups) => {
                assert!(groups.iter().all(|group| !group.is_empty()), "{text:?}");
                accepted += 1;
            }
            Err(error) => {
                assert!(error.span().is_none_or(|span| text.get(span).is_some()), "{text:?}");
                assert!(error.to_string().starts_with(error.message()));
            }
        }
    }
    assert!(accepted > 20, "{accepted}");
}

#[test]
fn a_value_fills_exactly_the_bits_of_its_field() {
    let mut rng = Rng::with_seed(SEED);
    for _ in 0..100 {
        let mask = rng.u64(..) & rng.u64(..) | 1 << rng.u32(..64);
        let bits: Vec<_> = (0..64).filter(|bit| mask >> bit & 1 == 1).collect();
        let format = bits.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        let root =
            Root::new().pmu("p", &[("type", "9"), ("format/f", &format!("config:{format}"))]);
        let value = rng.u64(..1 << bits.len());
        let config = root.codes(&format!("p/f={value}/"))[0].1;
        let gathered = bits.iter().rev().fold(0, |value, bit| value << 1 | config >> bit & 1);
        assert_eq!((gathered, config & !mask), (value, 0));
        root.assert_refused(&format!("p/f={:#x}/", 1u64 << bits.len()), "too large");
    }
}

#[test]
fn order_case_and_spaces_change_nothing() {
    let (root, mut rng) = (intel(), Rng::with_seed(SEED));
    for _ in 0..200 {
        let (umask, cmask) = (rng.u8(..), rng.u8(..));
        let mut terms = [
            "mem-loads".into(),
            format!("umask = {umask:#x}"),
            format!("cmask={cmask}"),
            String::new(),
        ];
        rng.shuffle(&mut terms);
        let text = format!("cpu / {} /", terms.join(" ,"));
        let text: String =
            text.chars().map(|c| if rng.bool() { c.to_ascii_uppercase() } else { c }).collect();
        assert_eq!(root.codes(&text), [(4, 0xcd | u64::from(umask) << 8 | u64::from(cmask) << 24)]);
    }
}

#[test]
fn a_cpu_list_is_the_union_of_its_ranges() {
    let mut rng = Rng::with_seed(SEED);
    for _ in 0..500 {
        let ranges: Vec<_> = (0..rng.usize(..6)).map(|_| (rng.u32(..40), rng.u32(..5))).collect();
        let text: String =
            ranges.iter().map(|(first, more)| format!("{first}-{},", first + more)).collect();
        let union: BTreeSet<_> =
            ranges.iter().flat_map(|&(first, more)| first..=first + more).collect();
        let list: CpuList = text.parse().unwrap();
        assert!(list.iter().eq(union), "{text}");
        assert_eq!(list.to_string().parse(), Ok(list));
    }
}
