//! mcp-server-git, judged by Git itself.

use std::process::Command;

use serde_json::{Value, json};

use super::guarded::{Guarded, Scratch, denying};
use crate::support::{EntryPoint, Run, assert_mentions};

/// With none of the caller's environment, whose GIT_DIR or configuration could name another repository.
fn git(scratch: &Scratch, args: &[&str]) -> String {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", scratch.path(""));
    Run::of(command.current_dir(scratch.path("repo")).args(args)).ok().stdout
}

/// Its repository has no commit yet.
fn start() -> Guarded {
    let scratch = Scratch::new();
    scratch.write(".gitconfig", "[user]\nname = Ana\nemail = ana@example.com\n");
    scratch.write("repo/file", "one\n");
    git(&scratch, &["init", "--initial-branch", "main"]);
    let (repo, rule) = (scratch.path("repo"), denying(&scratch.path("repo:branch/release*")));
    Guarded::start("vcs", scratch, &[], &["mcp-server-git", "--repository", &repo], &rule)
}

fn in_repo(server: &Guarded, mut arguments: Value) -> Value {
    arguments["repo_path"] = server.scratch.path("repo").into();
    arguments
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn a_commit_holds_what_was_shown_and_runs_only_when_approved() {
    let server = start();
    server.assert_writes("git", &["git_add", "git_checkout", "git_commit", "git_create_branch", "git_reset"], &[]);
    let scratch = &server.scratch;
    let (add, commit) = (in_repo(&server, json!({"files": ["file"]})), in_repo(&server, json!({"message": "Count"})));
    server.execute("vcs_git_add", add.clone());
    let plan = server.assert_gated("vcs_git_commit", commit.clone(), || git(scratch, &["log", "--all", "--format=%s"]));
    assert_mentions(&plan.preview["changes"].to_string(), &["+one"]);
    assert_eq!(git(scratch, &["show", "main:file"]), "one\n");

    scratch.write("repo/file", "two\n");
    let plan = server.approved("vcs_git_add", add);
    scratch.write("repo/file", "three\n");
    server.confirm(&plan).is("stale");
    assert_eq!(git(scratch, &["show", ":file"]), "one\n");

    git(scratch, &["add", "file"]);
    let plan = server.approved("vcs_git_commit", commit);
    git(scratch, &["switch", "--create", "other"]);
    server.confirm(&plan).is("stale");
    assert_eq!(git(scratch, &["log", "--all", "--format=%s"]), "Count\n");

    server.execute("vcs_git_reset", in_repo(&server, json!({})));
    assert_eq!(git(scratch, &["status", "--short"]), " M file\n");
    server.unplanned("vcs_git_reset", in_repo(&server, json!({})), "noop");
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn a_branch_is_made_and_checked_out_and_a_rule_on_it_holds() {
    let server = start();
    git(&server.scratch, &["add", "file"]);
    git(&server.scratch, &["commit", "--message", "Count"]);
    let branch = |name: &str| in_repo(&server, json!({"branch_name": name}));
    server.execute("vcs_git_create_branch", branch("topic"));
    server.unplanned("vcs_git_create_branch", branch("topic"), "refused").says("exists already");
    server.unplanned("vcs_git_checkout", branch("missing"), "failed");
    server.execute("vcs_git_checkout", branch("topic"));

    server.unplanned("vcs_git_create_branch", branch("refs/heads/release"), "invalid");
    let repo = server.scratch.path("repo");
    for (path, status) in [
        (format!("{repo}/../repo/"), "refused"),
        (format!("{repo}/.git/"), "invalid"),
        ("/$HOME/repo".into(), "invalid"),
        (".".into(), "invalid"),
    ] {
        server.unplanned("vcs_git_create_branch", json!({"repo_path": path, "branch_name": "release"}), status);
    }
    assert_eq!(git(&server.scratch, &["branch"]), "  main\n* topic\n");
}
