//! Every event file of every tree, and the generic names, against perf.

use std::path::Path;

use crate::perf::Perf;
use crate::{Outcome, file_name, machine, subdirectories, trees_dir};

/// Keeps perf's built-in tables out of the comparison.
const NO_CPU: &str = "none-0-0-0";

const KNOWN_DIFFERENCES: [(&str, &str); 3] = [
    // perf 6.1 takes `read` for the raw code 0xead.
    ("ice-lake-server", "uncore_imc_free_running_0/read/"),
    ("ice-lake-server", "uncore_imc_free_running_1/read/"),
    // With an empty `cpumask` it would be opened nowhere and read 0, so pmcount refuses it.
    ("incomplete", "offline/ticks/"),
];

pub fn agree_with_perf() -> Outcome {
    let (mut compared, mut found) = (0, Vec::new());
    for tree in subdirectories(&trees_dir()?) {
        let events: Vec<_> =
            subdirectories(&tree).iter().flat_map(|pmu| event_strings(pmu)).collect();
        compared += events.len();
        found.extend(
            compare(&tree, &events)?.into_iter().map(|event| (file_name(&tree).to_owned(), event)),
        );
    }
    println!("{compared} event files, {} differences", found.len());
    assert!(compared > 0);
    assert_eq!(found, KNOWN_DIFFERENCES.map(|(tree, event)| (tree.into(), event.into())));
    Ok(())
}

pub fn generic_names_agree_with_perf() -> Outcome {
    let tree = trees_dir()?.join("tremont");
    let listed = machine(&tree).list().unwrap().into_iter();
    let listed = listed.filter(|listed| !listed.name.contains('/') && listed.name != "time");
    let mut events: Vec<_> =
        listed.flat_map(|listed| listed.aliases.into_iter().chain([listed.name])).collect();
    events.extend(
        [
            "l1d",
            "l1-i-miss",
            "L2-write-access",
            "Data-TLB-speculative-read-misses",
            "btb-misses-read",
            "node-ops",
            "iTLB-stores",
            "L1-icache-stores",
            "r1a8",
            "1:2",
            "4:0x1c2",
            "0:1",
            "cycles:ppp",
            "cycles/period=1000/u",
            "cpu/r1a8/",
            "cpu/r0x1a8,cmask=1/",
            "cpu/config=0x1a8,config1=5,name='a:b=c'/k",
            "cpu/event=0xa8,umask=1,inv,cmask=10/",
            "mem:0x1000",
            "mem:0x1000/8:w",
            "mem:0x1000:x",
            "mem:4096:rw:u",
        ]
        .map(String::from),
    );
    assert_eq!(compare(&tree, &events)?, [""; 0]);
    Ok(())
}

fn compare(tree: &Path, events: &[String]) -> Result<Vec<String>, String> {
    let cases: Vec<_> = events.iter().map(|event| (event.clone(), event.clone())).collect();
    Ok(Perf::on(tree, NO_CPU)?.differences(&machine(tree), &cases))
}

/// `pmu/name/` for each event file, with 1 for each parameter.
fn event_strings(pmu: &Path) -> Vec<String> {
    let paths =
        pmu.join("events").read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut events: Vec<_> = paths
        .filter(|path| path.extension().is_none())
        .map(|path| {
            let text = std::fs::read_to_string(&path).unwrap();
            let parameters = text.trim().split(',').filter_map(|term| term.strip_suffix("=?"));
            let parameters: String = parameters.map(|name| format!(",{name}=1")).collect();
            format!("{}/{}{parameters}/", file_name(pmu), file_name(&path))
        })
        .collect();
    events.sort();
    events
}
