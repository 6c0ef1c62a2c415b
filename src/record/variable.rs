//! Events from the environment.

/// The list in the variable `name`, unless that is unset or has only commas and spaces.
pub(crate) fn events(name: &str) -> Option<String> {
    let list = std::env::var_os(name)?.to_string_lossy().into_owned();
    list.contains(|c: char| c != ',' && !c.is_whitespace()).then_some(list)
}
