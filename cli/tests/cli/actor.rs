//! The command for `stat` to run: this program again, since a guest has no other.

use std::ffi::OsString;
use std::process::exit;
use std::time::Duration;

use crate::support::process;
use crate::support::work::{FreshPages, two_instruction_loop};

pub fn command(deed: &str, number: u64) -> Vec<OsString> {
    let mut words = crate::launch(&std::env::current_exe().unwrap());
    words.extend(["--act", deed, &number.to_string()].map(OsString::from));
    words
}

pub fn act_if_asked() {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, flag, deed, number] = &arguments[..] else { return };
    if flag != "--act" {
        return;
    }
    let number: u64 = number.parse().unwrap();
    match deed.as_str() {
        "exit" => {
            println!("out");
            eprintln!("err");
            exit(number as i32);
        }
        // SAFETY: takes no pointer.
        "raise" => _ = unsafe { libc::raise(number as i32) },
        "fault-in-a-child" => _ = process::in_child(|| FreshPages::new().touch(number as usize)),
        "loop" => two_instruction_loop(number),
        "sleep" => {
            println!("asleep");
            std::thread::sleep(Duration::from_millis(number));
        }
        _ => panic!("unknown deed {deed}"),
    }
    exit(0);
}
