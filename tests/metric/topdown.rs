use pmcount::event::Machine;
use pmcount::metric::{Breakdown, Missing, TopDown};
use pmcount::{Builder, ErrorKind};

use crate::support::work::{FreshPages, two_instruction_loop};
use crate::support::{Lane, Outcome, Suite, process};
use crate::tree::{self, FOUR_EVENTS, NOTHING, PAGE_FAULTS, Tree};
use crate::{add_tests, assert_near};

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        tremont_gives_the_known_shares,
        each_core_type_has_its_own_scheme,
        older_intel_applies_its_scales,
        zen_is_known_by_its_model,
        neoverse_is_known_by_its_slots,
        children_and_whole_cpus_are_counted,
        a_machine_without_the_events_is_refused,
        real_counters_are_read_directly,
        too_few_counters_take_turns,
        an_idle_core_type_has_no_shares,
    );
}

fn touching_pages(builder: &Builder) -> Vec<Breakdown> {
    let pages = FreshPages::new();
    TopDown::open_with(builder).unwrap().measure(|| pages.touch(5000)).unwrap().1
}

#[track_caller]
fn assert_shares(breakdown: &Breakdown, expected: [f64; 4], tolerance: f64) {
    let shares = breakdown.shares.unwrap();
    let found =
        [shares.retiring, shares.bad_speculation, shares.frontend_bound, shares.backend_bound];
    found.into_iter().zip(expected).for_each(|(share, want)| assert_near(share, want, tolerance));
}

fn tremont_gives_the_known_shares() -> Outcome {
    assert_eq!(
        touching_pages(&Tree::tremont()?.builder())[0].to_string(),
        "cpu: retiring 24.9%, bad speculation 16.8%, front end 31.7%, back end 26.6%"
    );
    Ok(())
}

fn each_core_type_has_its_own_scheme() -> Outcome {
    let tree = Tree::copy_of("arrow-lake-h")?;
    tree.point("cpu_core", "slots", PAGE_FAULTS);
    tree.weigh("cpu_core", &FOUR_EVENTS, &[1, 2, 3, 4]);
    FOUR_EVENTS.iter().for_each(|event| tree.point("cpu_atom", event, NOTHING));
    std::fs::remove_dir_all(tree.path().join("cpu_lowpower/events")).unwrap();

    let access = TopDown::open_with(&tree.builder()).unwrap().access();
    assert_eq!(access.events()[0].name, "cpu_core/slots/");
    let [big, atom, low_power] = &touching_pages(&tree.builder())[..] else { panic!() };
    assert_shares(big, [0.1, 0.2, 0.3, 0.4], 1e-3);
    assert_eq!((&*atom.pmu, atom.shares), ("cpu_atom", Err(Missing::NotCounted)));
    assert_eq!(low_power.shares, Err(Missing::Unsupported));
    Ok(())
}

fn older_intel_applies_its_scales() -> Outcome {
    let tree = Tree::copy_of("sandy-bridge-ep")?;
    let events = [
        "topdown-total-slots",
        "topdown-slots-issued",
        "topdown-slots-retired",
        "topdown-fetch-bubbles",
        "topdown-recovery-bubbles",
    ];
    tree.weigh("cpu", &events, &[100, 45, 40, 20, 3]);
    assert_shares(&touching_pages(&tree.builder())[0], [0.4, 0.08, 0.2, 0.32], 1e-3);
    Ok(())
}

fn on_model(machine: Machine, model: &str) -> Builder {
    Builder::new().machine(machine.with_cpu(model.parse().unwrap()))
}

fn zen_is_known_by_its_model() -> Outcome {
    let tree = Tree::copy_of("zen4")?;
    // With its code out of the way in `config1`, each event is `cpu-clock`.
    tree.write("cpu/format/event", "config1:0-7,32-35");
    tree.write("cpu/format/umask", "config1:8-15");
    for (model, width) in [("AuthenticAMD-25-11", 6.0), ("AuthenticAMD-26-2", 8.0)] {
        let builder = on_model(tree.machine(), model);
        let slot = 1.0 / width;
        assert_shares(&touching_pages(&builder)[0], [slot, 0.0, slot, slot], 0.01);
        let access = TopDown::open_with(&builder).unwrap().access();
        let code = |name| tree.machine().resolve(name).unwrap().encodings()[0].config[1];
        let codes: Vec<_> = access.events().iter().map(|event| code(&event.name)).collect();
        assert_eq!(codes, [0x76, 0x7aa, 0xc1, 0x1_0000_01a0, 0x1_0000_1ea0]);
    }
    Ok(())
}

fn neoverse_is_known_by_its_slots() -> Outcome {
    let tree = Tree::copy_of("neoverse-n1")?;
    let events = [
        "cpu_cycles",
        "stall_slot",
        "stall_slot_frontend",
        "stall_slot_backend",
        "op_spec",
        "op_retired",
        "br_mis_pred",
    ];
    tree.weigh("armv8_pmuv3_0", &events, &[100, 300, 175, 125, 200, 150, 1]);
    let refusal = TopDown::open_with(&tree.builder()).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unsupported, "an N1 states no slots");

    tree.write("armv8_pmuv3_0/caps/slots", "0x00000005");
    assert_shares(&touching_pages(&tree.builder())[0], [0.3, 0.1, 0.35, 0.25], 1e-3);
    let n2 = on_model(tree.machine(), "0x410fd493");
    assert_shares(&touching_pages(&n2)[0], [0.3, 0.14, 0.34, 0.22], 1e-3);
    Ok(())
}

fn children_and_whole_cpus_are_counted() -> Outcome {
    let tree = Tree::tremont()?;
    tree::require_whole_cpus()?;
    for builder in [tree.builder().inherit(), tree.builder().all_cpus()] {
        let top_down = TopDown::open_with(&builder).unwrap();
        let in_child = || process::in_child(|| FreshPages::new().touch(5000));
        let (_, breakdowns) = top_down.measure(in_child).unwrap();
        assert_shares(&breakdowns[0], [0.249, 0.168, 0.317, 0.266], 1e-3);
        assert!(breakdowns[0].shares.unwrap().slots >= 5000.0 * 1000.0);
    }
    Ok(())
}

fn a_machine_without_the_events_is_refused() -> Outcome {
    let tree = Tree::empty();
    assert_eq!(TopDown::open_with(&tree.builder()).unwrap_err().kind(), ErrorKind::NoPmu);
    tree.write("cpu/type", "4");
    let error = TopDown::open_with(&on_model(tree.machine(), "AuthenticAMD-25-21")).unwrap_err();
    assert!(error.to_string().contains("`cpu` has no events that count issue slots"), "{error}");
    Ok(())
}

/// The Arm guest's own PMUs, each with four events that count instructions in the ratio 1:2:3:4.
fn on_real_counters() -> Tree {
    let tree = Tree::empty();
    for pmu in Machine::host().core_pmus().unwrap() {
        let name = pmu.name();
        tree.write(format!("{name}/type"), pmu.type_id().to_string());
        tree.write(format!("{name}/cpus"), pmu.cpus().unwrap().to_string());
        tree.weigh(name, &FOUR_EVENTS, &[1, 2, 3, 4]);
        for (index, event) in FOUR_EVENTS.iter().enumerate() {
            tree.point(name, event, &format!("config=8,config2={index}"));
        }
    }
    tree
}

fn real_counters_are_read_directly() -> Outcome {
    Lane::among(&[Lane::Aarch64])?;
    let top_down = TopDown::open_with(&on_real_counters().builder()).unwrap();
    assert!(top_down.access().is_direct());
    let (_, breakdowns) = top_down.measure(|| two_instruction_loop(100_000)).unwrap();
    assert_shares(&breakdowns[0], [0.1, 0.2, 0.3, 0.4], 1e-3);
    assert!(!breakdowns[0].shares.unwrap().is_approximate);
    Ok(())
}

fn too_few_counters_take_turns() -> Outcome {
    Lane::among(&[Lane::Aarch64, Lane::Hybrid])?;
    assert!(process::move_to(0));
    let tree = on_real_counters();
    let rivals = (10..13).map(|index| format!("r8/config2={index}/"));
    let _half_of_the_counters = Builder::new().dyn_group(rivals).unwrap();
    let top_down = TopDown::open_with(&tree.builder()).unwrap();

    let (_, breakdowns) = top_down.measure(|| two_instruction_loop(30_000_000)).unwrap();
    assert_shares(&breakdowns[0], [0.1, 0.2, 0.3, 0.4], 0.01);
    assert!(breakdowns[0].shares.unwrap().is_approximate);
    let brief = (0..3).map(|_| top_down.measure(|| ()).unwrap().1[0].shares);
    assert!(brief.filter(|shares| *shares == Err(Missing::NotCounted)).count() >= 2);
    Ok(())
}

fn an_idle_core_type_has_no_shares() -> Outcome {
    Lane::among(&[Lane::Hybrid])?;
    let tree = on_real_counters();
    for builder in [tree.builder(), tree.builder().inherit()] {
        let top_down = TopDown::open_with(&builder).unwrap();
        for cpu in [0, 1] {
            assert!(process::move_to(cpu));
            let (_, breakdowns) = top_down.measure(|| two_instruction_loop(1_000_000)).unwrap();
            assert_shares(&breakdowns[cpu], [0.1, 0.2, 0.3, 0.4], 2e-3);
            assert_eq!(breakdowns[1 - cpu].shares, Err(Missing::NotCounted));
        }
    }
    Ok(())
}
