//! `pmcount encode`

use anyhow::Result;
use pmcount::event::{Encoding, Machine};
use serde_json::{Value, json};

use crate::output;

pub fn run(machine: &Machine, event: &str, json: bool) -> Result<String> {
    let event = machine.resolve(event)?;
    let encodings = event.encodings().iter();
    Ok(if json {
        output::json(encodings.map(as_json).collect::<Vec<_>>())
    } else if event.encodings().is_empty() {
        "read from the timer, with no PMU\n".into()
    } else {
        output::table("", encodings.map(as_row))
    })
}

fn as_json(encoding: &Encoding) -> Value {
    let [config, config1, config2, config3] = encoding.config.map(|word| format!("{word:#x}"));
    let mut object = json!({
        "pmu": encoding.pmu,
        "type": encoding.type_id,
        "config": config,
        "config1": config1,
        "config2": config2,
        "scale": encoding.scale,
        "unit": encoding.unit,
        "cpus": encoding.cpus.as_ref().map(ToString::to_string),
    });
    if encoding.config[3] != 0 {
        object["config3"] = config3.into();
    }
    if encoding.bp_type != 0 {
        object["bp_type"] = encoding.bp_type.into();
    }
    object
}

fn as_row(encoding: &Encoding) -> [String; 2] {
    let mut fields = vec![format!("type={} config={:#x}", encoding.type_id, encoding.config[0])];
    let others = encoding.config.iter().enumerate().skip(1).filter(|(_, word)| **word != 0);
    fields.extend(others.map(|(index, word)| format!("config{index}={word:#x}")));
    let optional = [
        (encoding.bp_type != 0).then(|| format!("bp_type={}", encoding.bp_type)),
        (encoding.scale != 1.0).then(|| format!("scale={:e}", encoding.scale)),
        encoding.unit.as_ref().map(|unit| format!("unit={unit}")),
        encoding.cpus.as_ref().map(|cpus| format!("cpus={cpus}")),
        encoding.per_package.then(|| "per-pkg".into()),
        encoding.snapshot.then(|| "snapshot".into()),
    ];
    fields.extend(optional.into_iter().flatten());
    [encoding.pmu.clone(), fields.join(" ")]
}
