//! `pmcount stat`

mod child;
mod counters;
mod print;
mod report;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use pmcount::event::Machine;

use self::child::CannotStart;
use self::counters::Counters;
use self::report::Report;
use crate::output;

#[derive(clap::Args)]
pub struct Options {
    /// What to count, as for `perf stat -e`; may be given several times
    #[arg(short, long = "event", value_name = "EVENTS")]
    events: Vec<String>,
    /// Count all that runs on every CPU meanwhile
    #[arg(short, long)]
    all_cpus: bool,
    /// Run N times and give the mean; 0 runs until interrupted
    #[arg(short, long, value_name = "N", default_value_t = 1)]
    repeat: u32,
    /// Print fields with SEP between them
    #[arg(short = 'x', long, value_name = "SEP", value_parser = separator)]
    field_separator: Option<String>,
    /// Write the report to FILE in place of standard error
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Divide the issue slots into retiring, bad speculation, front end and back end
    #[arg(long)]
    topdown: bool,
    /// Count the whole machine's reads from and writes to memory
    #[arg(long)]
    memory: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn separator(text: &str) -> Result<String, &'static str> {
    match text {
        "\\t" => Ok("\t".into()),
        _ if text.is_empty() || text.contains(['"', '\n', '\r']) => {
            Err("a separator is not empty, and has no double quote or line end")
        }
        _ => Ok(text.into()),
    }
}

pub fn run(machine: &Machine, options: &Options, json: bool) -> Result<ExitCode> {
    ensure!(!json || options.field_separator.is_none(), "choose one of --json and -x");
    let groups = counters::requested(machine, options)?;
    let mut counters = Counters::open(machine, options, &groups)?;
    let destination: Box<dyn Write> = match &options.output {
        None => Box::new(io::stderr()),
        Some(path) => Box::new(
            File::create(path).with_context(|| format!("cannot create {}", path.display()))?,
        ),
    };

    child::outlive_signals();
    let mut report = Report::default();
    let status = loop {
        let (status, run) = counters.measure(|| child::run(&options.command))?;
        report.add(run);
        if report.runs() == options.repeat as usize || child::was_interrupted() {
            break status;
        }
        // Afresh, as what one run leaves in the background is no part of the next.
        counters = Counters::open(machine, options, &groups)?;
    };

    let text = match &options.field_separator {
        Some(separator) => print::fields(&report, separator),
        None if json => print::json(&report),
        None => print::text(&report, options),
    };
    output::write(destination, &text)?;
    Ok(child::end_like(status))
}

/// The codes of `env` and `timeout`, which keep out of the way of the command's own.
pub fn failure_code(error: &anyhow::Error) -> ExitCode {
    ExitCode::from(match error.downcast_ref() {
        Some(CannotStart { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => 127,
        Some(_) => 126,
        None => 125,
    })
}
