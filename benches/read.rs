//! The comparisons under criterion, as an unprivileged user.

use std::time::Duration;

use criterion::Criterion;
use pmcount_benches::{comparisons, drop_privileges, regain_privileges};

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(800))
        .nresamples(2000)
        .configure_from_args();
    for comparison in comparisons() {
        let mut group = criterion.benchmark_group(&comparison.name);
        for contender in comparison.contenders {
            drop_privileges();
            let opened = (contender.open)();
            regain_privileges();
            let Some(mut run) = opened else {
                println!("{}/{}: cannot run here", comparison.name, contender.name);
                continue;
            };
            group.bench_function(contender.name, |bencher| {
                bencher.iter_custom(|times| Duration::from_nanos(run(times)));
            });
        }
    }
    criterion.final_summary();
}
