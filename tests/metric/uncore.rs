use std::thread::sleep;
use std::time::{Duration, Instant};

use pmcount::event::Machine;
use pmcount::metric::{Memory, UncoreClock, cache_slices};
use pmcount::{Builder, Clock, ErrorKind, Reader};

use crate::support::work::{FreshPages, two_instruction_loop};
use crate::support::{Lane, Outcome, Suite, process, require};
use crate::tree::{CPU_CLOCK, MINOR_FAULTS, NOTHING, Tree, require_whole_cpus};
use crate::{add_tests, assert_near};

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        boxes_and_sockets_add_up_in_mib,
        a_per_package_event_counts_once_in_each,
        a_snapshot_is_not_subtracted,
        a_group_may_mix_hardware_pmus,
        memory_takes_each_machine_s_own_events,
        memory_adds_both_subchannels,
        memory_refuses_a_partial_sum,
        memory_names_the_privilege_it_needs,
        the_uncore_clock_is_found,
        cache_slices_are_listed_in_order,
        the_msr_pmu_counts_the_timer,
    );
}

/// A guest takes milliseconds to read another CPU's counter, and no time at all to sleep.
fn pause() {
    sleep(Duration::from_millis(if Lane::current().is_guest() { 1000 } else { 30 }));
}

/// Tries again where the thread lost its CPU between the reads of one measurement.
#[track_caller]
fn assert_ratio(expected: f64, mut ratio: impl FnMut() -> f64) {
    let near = |ratio: &f64| (ratio / expected - 1.0).abs() < 0.02;
    let found = (0..5).map(|_| ratio()).find(near).unwrap_or_else(&mut ratio);
    assert!(near(&found), "{found} is not {expected}");
}

fn require_two_cpus() -> Outcome {
    require(process::allowed_cpus().starts_with(&[0, 1]), "needs CPUs 0 and 1")
}

fn boxes_and_sockets_add_up_in_mib() -> Outcome {
    let tree = Tree::ice_lake()?;
    require_two_cpus()?;
    tree.write_all("uncore_imc", "cpumask", "0-1");
    let reads = tree.builder().counter("uncore_imc/cas_count_read/").unwrap();
    assert_ratio(8.0 * 64.0 / (1 << 20) as f64, || {
        let start = Instant::now();
        let quantity = reads.quantity(reads.measure(pause).unwrap().1);
        assert_eq!(quantity.unit, Some("MiB"));
        quantity.value / start.elapsed().as_nanos() as f64
    });

    let (before, parts, after) =
        (reads.read().unwrap(), reads.parts().unwrap(), reads.read().unwrap());
    assert!((before..=after).contains(&parts.iter().map(|part| part.count).sum()));
    let places: Vec<_> = parts.into_iter().map(|part| (part.pmu, part.cpu.unwrap())).collect();
    let expected = [0, 1, 3, 4].map(|n| [0, 1].map(|cpu| (format!("uncore_imc_{n}"), cpu)));
    assert_eq!(places, expected.concat());
    Ok(())
}

fn a_per_package_event_counts_once_in_each() -> Outcome {
    let tree = Tree::ice_lake()?;
    require_two_cpus()?;
    let package = |cpu| {
        std::fs::read(format!("/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id"))
    };
    let packages = if package(0).unwrap() == package(1).unwrap() { 1 } else { 2 };
    tree.write("power/cpumask", "0-1");
    tree.point("power", "energy-pkg", CPU_CLOCK);
    let parts = || tree.builder().counter("power/energy-pkg/").unwrap().parts().unwrap().len();
    assert_eq!(parts(), 2);
    tree.point("power", "energy-pkg.per-pkg", "1");
    assert_eq!(parts(), packages);
    Ok(())
}

fn a_snapshot_is_not_subtracted() -> Outcome {
    let tree = Tree::copy_of("tremont")?;
    tree.point("msr", "cpu_thermal_margin", MINOR_FAULTS);
    tree.point("msr", "smi", MINOR_FAULTS);
    let group = tree.builder().group(["msr/cpu_thermal_margin/", "msr/smi/"]).unwrap();
    let pages = FreshPages::new();
    pages.touch(1000);
    let ((), [level, count]) = group.measure(|| pages.touch(100)).unwrap();
    assert!(level >= 1100 && (100..150).contains(&count), "{level}, {count}");
    Ok(())
}

fn a_group_may_mix_hardware_pmus() -> Outcome {
    let tree = Tree::ice_lake()?;
    tree.point("cpu", "mem-stores", MINOR_FAULTS);
    tree.point("power", "energy-pkg", CPU_CLOCK);
    let events = "{cpu/mem-stores/,power/energy-pkg/,uncore_imc/cas_count_read/}";
    let (group, pages) = (tree.builder().dyn_group([events]).unwrap(), FreshPages::new());
    assert_ratio(4.0, || {
        let (_, counts) = group.measure(|| (pages.touch(1000), pause())).unwrap();
        assert_near(counts[0] as f64, 1000.0, 50.0);
        counts[2] as f64 / counts[1] as f64
    });
    Ok(())
}

/// Takes how many counters add up to each direction. One moves 64 bytes in a nanosecond.
#[track_caller]
fn assert_bandwidth(tree: &Tree, [reading, writing]: [f64; 2], first_event: &str) {
    let memory = Memory::open_with(&tree.builder()).unwrap();
    assert_eq!(memory.events()[0].name(), first_event);
    let traffic = || memory.measure(pause).unwrap().1;
    assert_ratio(reading * 64e9, || traffic().read_bandwidth());
    if writing == 0.0 {
        assert_eq!(traffic().written_bytes, 0);
    } else {
        assert_ratio(writing * 64e9, || traffic().write_bandwidth());
    }
}

fn memory_takes_each_machine_s_own_events() -> Outcome {
    assert_bandwidth(&Tree::ice_lake()?, [4.0, 0.0], "uncore_imc/cas_count_read/");

    let client = Tree::copy_of("alder-lake")?;
    client.point("uncore_imc_free_running", "data_read", CPU_CLOCK);
    client.point("uncore_imc_free_running_0", "data_write", CPU_CLOCK);
    client.point("uncore_imc_free_running_1", "data_write", NOTHING);
    assert_bandwidth(&client, [2.0, 1.0], "uncore_imc_free_running/data_read/");

    // With their codes out of the way, both events are `cpu-clock`.
    let zen = Tree::copy_of("zen4")?;
    zen.write_all("amd_umc", "format/event", "config1:0-7");
    zen.write_all("amd_umc", "format/rdwrmask", "config2:0-1");
    assert_bandwidth(&zen, [4.0, 4.0], "amd_umc/event=0xa,rdwrmask=1/");
    Ok(())
}

/// Two controllers, as a guest too can have them.
fn controllers(events: &[(&str, &str)]) -> Tree {
    let tree = Tree::empty();
    for pmu in ["uncore_imc_0", "uncore_imc_1"] {
        tree.write(format!("{pmu}/type"), "1");
        tree.write(format!("{pmu}/cpumask"), "0");
    }
    events.iter().for_each(|(event, terms)| tree.point("uncore_imc", event, terms));
    tree
}

fn memory_adds_both_subchannels() -> Outcome {
    require_whole_cpus()?;
    let tree = controllers(&[
        ("cas_count_read_sch0", CPU_CLOCK),
        ("cas_count_read_sch1", CPU_CLOCK),
        ("cas_count_write_sch0", NOTHING),
        ("cas_count_write_sch1", CPU_CLOCK),
    ]);
    assert_bandwidth(&tree, [4.0, 2.0], "uncore_imc/cas_count_read_sch0/");
    Ok(())
}

fn memory_refuses_a_partial_sum() -> Outcome {
    let tree = controllers(&[("data_reads", CPU_CLOCK)]);
    let refusal = || Memory::open_with(&tree.builder()).unwrap_err().to_string();
    assert!(refusal().contains("no uncore_imc or amd_umc PMU"), "{}", refusal());
    tree.point("uncore_imc_0", "data_writes", CPU_CLOCK);
    assert!(refusal().contains("uncore_imc_1 lacks"), "{}", refusal());
    Ok(())
}

fn memory_names_the_privilege_it_needs() -> Outcome {
    crate::support::lane::require_perf()?;
    process::drop_privileges();
    require(require_whole_cpus().is_err(), "every user may count whole CPUs")?;
    let tree = controllers(&[("data_reads", CPU_CLOCK), ("data_writes", CPU_CLOCK)]);
    let error = Memory::open_with(&tree.builder()).unwrap_err();
    assert!(error.to_string().contains("perf_event_paranoid=0"), "{error}");
    Ok(())
}

fn the_uncore_clock_is_found() -> Outcome {
    let unnamed = UncoreClock::open_with(&Tree::ice_lake()?.builder()).unwrap_err();
    assert_eq!(unnamed.kind(), ErrorKind::Unsupported);
    require_two_cpus()?;

    let (client, server) = (Tree::copy_of("alder-lake")?, Tree::copy_of("sandy-bridge-ep")?);
    client.point("uncore_clock", "clockticks", CPU_CLOCK);
    server.write("uncore_ubox/format/event", "config1:0-7");
    server.write("uncore_ubox/cpumask", "0,1");
    for (tree, pmu, sockets) in [(client, "uncore_clock", 1), (server, "uncore_ubox", 2)] {
        let clock = UncoreClock::open_with(&tree.builder()).unwrap();
        for socket in 0..sockets {
            assert_ratio(1e9, || {
                let (_, rates) = clock.measure(pause).unwrap();
                assert_eq!((rates.len(), &*rates[socket].pmu), (sockets, pmu));
                rates[socket].hertz
            });
        }
    }
    Ok(())
}

fn cache_slices_are_listed_in_order() -> Outcome {
    let slices = |tree| {
        let slices = cache_slices(&Tree::copy_of(tree)?.machine()).unwrap();
        Ok(slices.iter().map(|pmu| pmu.name().to_owned()).collect::<Vec<_>>())
    };
    assert_eq!(slices("ice-lake-server")?, [0, 1, 2, 10].map(|n| format!("uncore_cha_{n}")));
    assert_eq!(slices("alder-lake")?, ["uncore_cbox_0", "uncore_cbox_1"]);
    assert!(slices("tremont")?.is_empty());
    Ok(())
}

fn the_msr_pmu_counts_the_timer() -> Outcome {
    require(Machine::host().resolve("msr/tsc/").is_ok(), "no msr PMU")?;
    require_whole_cpus()?;
    let rate = Clock::new().unwrap().rate();
    require(rate.is_some() && cfg!(target_arch = "x86_64"), "the TSC is not this CPU's timer")?;
    let group = Builder::new().group(["msr/tsc/", "task-clock"]).unwrap();
    assert_ratio(rate.unwrap().0, || {
        let (_, [ticks, nanos]) = group.measure(|| two_instruction_loop(20_000_000)).unwrap();
        ticks as f64 / nanos as f64 * 1e9
    });
    Ok(())
}
