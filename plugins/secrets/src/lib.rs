//! Secrets kept one to an owner-only file, at `<scope's directory>/<name>`: the
//! layout that Docker and systemd credentials use.
//!
//! No tool reads a secret's value or reports its size.

mod add;
mod list;
mod name;
mod remove;
mod scope;

#[cfg(test)]
mod tests;

pawl_sdk::export! {
    reads: [list::List],
    writes: [add::Add, remove::Remove, remove::RemoveMany],
}
