//! What xtask and the guest's init agree on.

/// The program to run and then its arguments, each ended by a NUL.
pub const COMMAND_FILE: &str = "/launch/command";
/// The program's environment as name, value, name, value, each ended by a NUL.
pub const ENVIRONMENT_FILE: &str = "/launch/environment";
/// The program's working directory.
pub const DIRECTORY_FILE: &str = "/launch/directory";

/// On the console, ends the messages of the firmware and the kernel.
pub const STARTED: &str = "\x1einit: started";
/// On the console, ends the program's output. Its wait status and a newline follow.
pub const FINISHED: &str = "\x1einit: finished ";
