//! A report's numbers against the same from a sorted list.

use pmcount::record::Distribution;
use pmcount::{Counter, ErrorKind, Recorder};

use crate::add_tests;
use crate::scripted::recorded;
use crate::support::{Outcome, Suite};

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        agree_with_a_sorted_list,
        merged_reports_are_as_one,
        one_in_n_samples_every_nth,
        no_samples_give_no_numbers,
        the_largest_counts_keep_their_extremes,
        other_events_do_not_merge,
    );
    // Seeded, so that a failure repeats.
    fastrand::seed(5);
}

fn random_counts() -> Vec<u64> {
    let (bits, samples) = (fastrand::u32(1..40), fastrand::usize(1..1500));
    (0..samples).map(|_| fastrand::u64(..1 << bits) >> fastrand::u32(..bits)).collect()
}

#[track_caller]
fn assert_describes(found: &Distribution, counts: &[u64]) {
    let mut sorted = counts.to_vec();
    sorted.sort_unstable();
    let total: u64 = counts.iter().sum();
    assert_eq!((found.count(), found.total()), (counts.len() as u64, total));
    assert_eq!((found.min(), found.max()), (sorted.first().copied(), sorted.last().copied()));
    assert_eq!(found.mean(), Some(total as f64 / counts.len() as f64));
    assert_eq!(found.buckets().map(|(_, _, samples)| samples).sum::<u64>(), found.count());
    for share in [0.5, 0.99, 0.999] {
        let exact = sorted[(share * sorted.len() as f64).ceil() as usize - 1];
        let quantile = found.quantile(share).unwrap();
        assert!(quantile.abs_diff(exact) <= exact / 100, "at {share}: {quantile} for {exact}");
    }
}

/// A real context switch would send a sample to the coarser histogram.
fn undisturbed(floor: u64, one_in: u32, counts: &[u64]) -> pmcount::record::Report {
    let mut reports = std::iter::repeat_with(|| recorded(floor, one_in, counts)).take(100);
    reports.find(|report| report.switched.unwrap_or(0) == 0).expect("switched in 100 tries")
}

fn agree_with_a_sorted_list() -> Outcome {
    for _ in 0..12 {
        let (floor, counts) = (fastrand::u64(..5000), random_counts());
        let report = undisturbed(floor, 1, &counts);
        assert_eq!((report.samples, report.lost), (counts.len() as u64, 0));
        assert_eq!(report.events[0].floor, floor);
        assert_describes(&report.events[0].all, &counts);
    }
    Ok(())
}

fn merged_reports_are_as_one() -> Outcome {
    let parts = [(); 3].map(|()| (fastrand::u64(..900), random_counts()));
    let mut merged = recorded(7, 1, &[]);
    for (floor, counts) in parts.clone() {
        let report = std::thread::spawn(move || undisturbed(floor, 1, &counts)).join().unwrap();
        merged.merge(&report).unwrap();
    }
    let counts = parts.map(|(_, counts)| counts).concat();
    assert_eq!([merged.samples, merged.iterations], [counts.len() as u64; 2]);
    assert_describes(&merged.events[0].all, &counts);
    Ok(())
}

fn one_in_n_samples_every_nth() -> Outcome {
    for n in [1, 2, 7, 5000] {
        let counts = random_counts();
        let report = undisturbed(3, n, &counts);
        assert_eq!(report.iterations, counts.len() as u64);
        assert_describes(
            &report.events[0].all,
            &Vec::from_iter(counts.into_iter().step_by(n as _)),
        );
    }
    Ok(())
}

fn no_samples_give_no_numbers() -> Outcome {
    let report = recorded(9, 1, &[]);
    let all = &report.events[0].all;
    assert_eq!((all.count(), all.mean(), all.min(), all.median()), (0, None, None, None));
    let text = report.to_string();
    let row = Vec::from_iter(text.lines().nth(1).unwrap().split_whitespace());
    assert_eq!(row, ["time", "0", "-", "-", "-", "-", "-", "-", "-"]);
    Ok(())
}

fn the_largest_counts_keep_their_extremes() -> Outcome {
    let report = recorded(0, 1, &[0, 1 << 60, 1 << 62]);
    let all = &report.events[0].all;
    assert_eq!((all.count(), all.total(), all.max()), (3, 5 << 60, Some(1 << 62)));
    assert!(report.to_string().contains("4611686018 s"), "{report}");
    Ok(())
}

fn other_events_do_not_merge() -> Outcome {
    let of = |event| Recorder::new(Counter::open(event).unwrap()).report();
    of("page-faults").merge(&of("Faults")).unwrap();
    let error = of("page-faults").merge(&of("time")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadRequest);
    assert!(error.to_string().contains("`time` cannot be merged into one of `page-faults`"));
    Ok(())
}
