//! `list`, `encode` and `doctor`.

use serde_json::{Value, json};

use crate::support::lane::{self, PARANOID, USER_ACCESS};
use crate::support::{Lane, Outcome, Suite};
use crate::tree::Tree;
use crate::{add_tests, assert_fails, parse, pmcount, succeed};

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        encode_gives_an_object_for_each_pmu,
        list_takes_a_part_or_a_pattern,
        bad_input_is_refused_with_its_cause,
        a_closed_pipe_is_no_error,
        doctor_verifies_each_way,
        doctor_gives_the_commands_and_runs_none,
    );
}

fn two_boxes() -> Tree {
    let tree = Tree::empty();
    tree.write("uncore_imc_0/type", "20");
    tree.write("uncore_imc_1/type", "21");
    tree.write_all("uncore_imc", "cpumask", "0,8");
    tree.point("uncore_imc", "cas_count_read", "config=0x304");
    tree.point("uncore_imc", "cas_count_read.scale", "6.103515625e-5");
    tree.point("uncore_imc", "cas_count_read.unit", "MiB");
    tree
}

fn encode_gives_an_object_for_each_pmu() -> Outcome {
    let (tree, event) = (two_boxes(), " Uncore_IMC/cas_count_read/");
    let options = ["--json", "--sysfs", tree.path().to_str().unwrap()];
    let expected = [0, 1].map(|index| {
        json!({
            "pmu": format!("uncore_imc_{index}"), "type": 20 + index,
            "config": "0x304", "config1": "0x0", "config2": "0x0",
            "scale": 6.103515625e-5, "unit": "MiB", "cpus": "0,8",
        })
    });
    assert_eq!(parse(&succeed(pmcount(&options).args(["encode", event])).stdout), json!(expected));
    assert_eq!(parse(&succeed(pmcount(&["encode", event]).args(options)).stdout), json!(expected));
    assert_eq!(succeed(&mut pmcount(&["encode", "cs"])).stdout, "software  type=1 config=0x3\n");
    Ok(())
}

fn list_takes_a_part_or_a_pattern() -> Outcome {
    let tree = two_boxes();
    let names = |pattern| {
        let list = succeed(pmcount(&["list", pattern, "--json", "--sysfs"]).arg(tree.path()));
        let events = parse(&list.stdout);
        events.as_array().unwrap().iter().map(|event| event["name"].clone()).collect::<Value>()
    };
    assert_eq!(names("CAS_*"), json!(["uncore_imc/cas_count_read/"]));
    assert_eq!(names(" Minor "), json!(["minor-faults"]));
    assert_eq!(names("no such thing"), json!([]));
    Ok(())
}

fn bad_input_is_refused_with_its_cause() -> Outcome {
    assert_fails(&mut pmcount(&["encode", "page-fualts"]), 1, "did you mean `page-faults`");
    assert_fails(&mut pmcount(&["list", "--sysfs", "/no/such/tree"]), 1, "/no/such/tree");
    assert_fails(&mut pmcount(&["list", "no such thing"]), 1, "no event here matches");
    Ok(())
}

fn a_closed_pipe_is_no_error() -> Outcome {
    let (_, writer) = std::io::pipe().unwrap();
    assert_eq!(succeed(pmcount(&["list"]).stdout(writer)).stderr, "");
    Ok(())
}

fn doctor_verifies_each_way() -> Outcome {
    let report = parse(&succeed(&mut pmcount(&["doctor", "--verify", "--json"])).stdout);
    let checks = report["checks"].as_array().unwrap();
    let passes = |subject: &str| {
        let is_about = |check: &&Value| check["subject"].as_str().unwrap().ends_with(subject);
        checks.iter().filter(is_about).filter(|check| check["verdict"] == "ok").count()
    };
    let faults = if lane::has_perf() { "page-faults by ring" } else { "page-faults by no perf" };
    assert_eq!(passes(faults), 2, "{report:#}");
    if let Some(way) = Lane::current().hardware_way() {
        // Against read(2), against the loop, and in a group.
        let core_types = if Lane::current() == Lane::Hybrid { 2 } else { 1 };
        assert_eq!(passes(&format!("instructions by {way}")), 3 * core_types, "{report:#}");
    }
    assert!(report["events"][0]["read_ns"].as_f64().unwrap() > 0.0);
    Ok(())
}

fn doctor_gives_the_commands_and_runs_none() -> Outcome {
    Lane::among(&[Lane::Riscv64, Lane::K230, Lane::Aarch64])?;
    lane::set(USER_ACCESS, 0);
    assert!(
        succeed(&mut pmcount(&["doctor"])).stdout.contains("`sysctl kernel.perf_user_access=1`")
    );
    lane::set(PARANOID, 2);
    let report = succeed(crate::stat::unprivileged(&mut pmcount(&["doctor"]))).stdout;
    for level in [0, 1] {
        assert!(
            report.contains(&format!("`sysctl kernel.perf_event_paranoid={level}`")),
            "{report}"
        );
    }
    let settings = [USER_ACCESS, PARANOID].map(|path| std::fs::read_to_string(path).unwrap());
    assert_eq!(settings, ["0\n", "2\n"]);
    Ok(())
}
