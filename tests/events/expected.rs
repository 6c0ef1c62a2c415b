//! The trees' own table of strings and encodings.

use std::collections::BTreeMap;

use pmcount::event::Encoding;

use crate::{Outcome, machine, subdirectories, trees_dir};

pub fn every_row() -> Outcome {
    let trees = trees_dir()?;
    let table = std::fs::read_to_string(trees.join("expected.tsv")).unwrap();
    let mut cases = BTreeMap::<_, Vec<_>>::new();
    for line in table.lines().skip(1) {
        let fields: Vec<_> = line.split('\t').collect();
        cases.entry((fields[0], fields[1])).or_default().push(fields[2..].to_vec());
    }
    assert!(!cases.is_empty());
    for ((tree, text), rows) in cases {
        let machine = machine(&trees.join(tree));
        for text in
            [text.to_owned(), text.to_uppercase(), format!(" {} \r\n", text.replace(',', " , "))]
        {
            let resolved = machine.resolve(&text);
            if let ["ERROR", .., cause, _] = rows[0][..] {
                let error = resolved.expect_err(&text);
                assert!(error.span().is_some(), "{error}");
                assert!(
                    error.message().to_lowercase().contains(culprit(cause)),
                    "{cause}: {error}"
                );
                continue;
            }
            let event = resolved.unwrap_or_else(|error| panic!("{tree}: {error}"));
            let mut found: Vec<_> = event.encodings().iter().map(row).collect();
            let mut wanted: Vec<_> = rows.iter().map(|row| with_plain_scale(row)).collect();
            found.sort();
            wanted.sort();
            assert_eq!(found, wanted, "{tree}: {text}");
        }
    }
    Ok(())
}

/// The word that a refusal must name: the one after the cause's colon.
fn culprit(cause: &str) -> &str {
    cause.split_once(": ").map_or("type", |(_, rest)| rest.split(' ').next().unwrap())
}

fn row(encoding: &Encoding) -> String {
    let Encoding { pmu, type_id, config: [config, config1, config2, _], scale, .. } = encoding;
    let unit = encoding.unit.as_deref().unwrap_or("-");
    let cpus = encoding.cpus.as_ref().map_or("-".into(), ToString::to_string);
    format!("{pmu} {type_id} {config:#x} {config1:#x} {config2:#x} {scale} {unit} {cpus}")
}

fn with_plain_scale(row: &[&str]) -> String {
    let scale: f64 = row[5].parse().unwrap();
    format!("{} {scale} {}", row[..5].join(" "), row[6..].join(" "))
}

pub fn every_listed_name_resolves() -> Outcome {
    for tree in subdirectories(&trees_dir()?) {
        let machine = machine(&tree);
        let list = machine.list().unwrap();
        assert!(list.iter().any(|listed| listed.name == "task-clock"));
        let names = list.iter().flat_map(|listed| listed.aliases.iter().chain([&listed.name]));
        let refused: Vec<_> =
            names.filter(|name| machine.resolve(&name.replace('?', "1")).is_err()).collect();
        let broken: &[&str] = if tree.ends_with("incomplete") {
            &["cpu/needs-missing-field/", "offline/ticks/"]
        } else {
            &[]
        };
        assert_eq!(refused, broken, "{}", tree.display());
    }
    Ok(())
}
