//! Device trees other than QEMU's own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::Board;
use crate::command::CommandExt;
use crate::{cache, debian};

#[derive(Clone, Copy)]
pub enum DeviceTree {
    /// The source of a whole tree.
    Whole(&'static str),
    /// Source to add to QEMU's tree.
    Addition(&'static str),
}

impl DeviceTree {
    pub fn compile(self, board: Board) -> Result<PathBuf> {
        let (Self::Whole(text) | Self::Addition(text)) = self;
        let key = cache::key(&format!("{:?} {text}", board.qemu()));
        let directory = cache::directory(&format!("device-tree-{key}"), |directory| {
            debian::require(&[("dtc", "device-tree-compiler")])?;
            let dtc = |args: &[&str]| {
                Command::new("dtc").current_dir(directory).arg("-q").args(args).run()
            };
            let mut source = text.to_owned();
            if let Self::Addition(_) = self {
                board
                    .qemu()
                    .current_dir(directory)
                    .args(["-machine", "dumpdtb=qemu.dtb"])
                    .run_quietly()?;
                dtc(&["-o", "qemu.dts", "qemu.dtb"])?;
                source = fs::read_to_string(directory.join("qemu.dts"))? + text;
            }
            fs::write(directory.join("board.dts"), source)?;
            dtc(&["-o", "board.dtb", "board.dts"])
        })?;
        Ok(directory.join("board.dtb"))
    }
}
