//! The program `pmcount`: what a machine can count, and what a command counts.

mod doctor;
mod encode;
mod list;
mod output;
mod stat;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use pmcount::event::Machine;

/// Shows what this machine can count, and counts it for a command.
#[derive(Parser)]
#[command(name = "pmcount", version, disable_help_subcommand = true)]
#[command(after_help = "PMCOUNT_EVENT_TABLES names a copy of Linux's tools/perf/pmu-events/arch, \
                        for vendor event names.")]
struct Arguments {
    /// Print JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    /// Take the PMUs from DIR in place of /sys/bus/event_source/devices
    #[arg(long, global = true, value_name = "DIR", display_order = 100)]
    sysfs: Option<PathBuf>,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Show what can be counted here, what a read costs, and how to turn on the rest
    Doctor {
        /// Also check each way of reading against read(2) and against work of known size
        #[arg(long)]
        verify: bool,
    },
    /// List the names of events
    List {
        /// Part of a name, kind or description, or a whole name with * and ?
        pattern: Option<String>,
    },
    /// Show what an event asks of each PMU
    Encode {
        /// As for `perf stat -e`
        event: String,
    },
    /// Run a command, and count events in it and its children
    Stat(stat::Options),
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    run(&arguments).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "pmcount: {error:#}");
        match arguments.task {
            Task::Stat(_) => stat::failure_code(&error),
            _ => ExitCode::FAILURE,
        }
    })
}

fn run(&Arguments { json, ref sysfs, ref task }: &Arguments) -> Result<ExitCode> {
    let mut machine = Machine::host();
    if let Some(dir) = sysfs {
        dir.read_dir().with_context(|| format!("cannot read --sysfs {}", dir.display()))?;
        machine = machine.with_sysfs(dir);
    }
    let (text, code) = match task {
        Task::Doctor { verify } => doctor::run(&machine, *verify, json),
        Task::List { pattern } => {
            (list::run(&machine, pattern.as_deref(), json)?, ExitCode::SUCCESS)
        }
        Task::Encode { event } => (encode::run(&machine, event, json)?, ExitCode::SUCCESS),
        Task::Stat(options) => return stat::run(&machine, options, json),
    };
    output::write(io::stdout(), &text)?;
    Ok(code)
}
