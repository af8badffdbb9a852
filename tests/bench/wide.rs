//! Each interface, on small and large inputs.

use serde_json::json;

use crate::Options;
use crate::connection::Server;
use crate::gated::Pawl;
use crate::report::{Figure, Report, milliseconds, timed};
use crate::stdio::{echo_home, warm_start};
use crate::support::{ADD, ConsoleSession, EntryPoint, Home, REMOVE, Revision, fixture, named, valued};

/// A home with this many secrets, and this many rules and grants. Each rule and grant names the tools being measured.
fn populated(secrets: usize, rules: usize) -> Pawl {
    let home = Home::new();
    (0..secrets).for_each(|number| home.put_secret(&format!("KEY_{number}")));
    home.append_config(
        &(0..rules)
            .map(|rule| {
                format!("[[rules]]\ntools = [\"secrets_*\"]\nresources = [\"global/TEAM_{rule}_*\"]\ndeny = true\n")
            })
            .collect::<String>(),
    );
    let pawl = Pawl::on(home, 1);
    let mut admin = pawl.approver(0);
    for grant in 0..rules {
        let terms = json!({"caller": "local", "tool": ADD, "resources": [format!("workspace/TMP_{grant}_*")], "span": {"secs": 7200 + grant, "nanos": 0}, "uses": 99_999});
        admin.send("POST /api/v1", &json!({"op": "add_grant", "terms": terms}).to_string());
        admin.expect("uses_left");
    }
    pawl
}

pub fn inputs(options: &Options) -> Report {
    let (secrets, rules, repeats) = (options.size(100_000, 30), options.size(1000, 3), options.size(7, 1));
    let homes = [
        (format!("{secrets} secrets, {rules} rules and grants"), (populated(secrets, rules), rules)),
        ("10, and 1".into(), (populated(10, 1), 1)),
    ];
    let mut fresh = 0..;
    Report::of(options, &homes, |(pawl, rules)| {
        let (home, client, agent) =
            (&pawl.home, pawl.home.client(), pawl.servers[0].agent(&pawl.tokens[0], Revision::July2026));
        let mut figures = Vec::new();
        let entry_points: [(_, &dyn EntryPoint); 3] = [("stdio", &client), ("HTTP", &agent), ("CLI", home)];
        for (interface, entry_point) in entry_points {
            for (what, tool, arguments, status) in [
                ("list", "secrets_list", json!({"limit": 10}), "ok"),
                ("plan an add", ADD, valued("NEW", "value"), "planned"),
                ("plan a removal", REMOVE, named("KEY_1"), "planned"),
                (
                    "plan ten removals",
                    "secrets_remove_many",
                    json!({"names": (0..10).map(|n| format!("KEY_{n}")).collect::<Vec<_>>(), "scope": "workspace"}),
                    "planned",
                ),
                ("remove nothing", REMOVE, named("ABSENT"), "noop"),
            ] {
                figures.push(timed(format!("{interface}: {what}"), repeats, || {
                    entry_point.call(tool, arguments.clone()).is(status)
                }));
            }
        }
        figures.push(timed("stdio: add under the last grant", repeats, || {
            client
                .confirm(&client.plan(ADD, valued(&format!("TMP_{}_{}", rules - 1, fresh.next().unwrap()), "value")))
                .is("executed")
        }));
        figures.extend(commands(home, repeats));
        let (admin, plan) =
            (ConsoleSession::sign_in(pawl.servers[0].address, &home.admin), home.request(REMOVE, named("KEY_2")));
        for (page, path) in [
            ("inbox", "/"),
            ("plan", &format!("/plans/{}", plan.id)),
            ("history", "/history"),
            ("grants", "/grants"),
            ("plugins", "/plugins"),
        ] {
            figures.push(timed(format!("console: {page}"), repeats, || admin.get(path).is(200)));
        }
        figures.push(("`pawl approve` (ms)".into(), milliseconds(|| home.approve(&plan).ok())));
        home.deny(&plan).ok();
        figures
    })
}

fn commands(home: &Home, repeats: usize) -> Vec<Figure> {
    let explain = ["policy", "explain", REMOVE, &named("KEY_1").to_string()];
    let commands: [&[&str]; 10] = [
        &["approvals"],
        &["read-only"],
        &["user", "list"],
        &["grant", "list"],
        &explain,
        &["audit", "head"],
        &["audit", "verify"],
        &["plugin", "list"],
        &["unknown", "list"],
        &["doctor"],
    ];
    let name = |command: &[&str]| format!("`pawl {}`", command[..command.len().min(2)].join(" "));
    commands.iter().map(|command| timed(name(command), repeats, || home.pawl_as(&home.admin, command).ok())).collect()
}

pub fn plugins(options: &Options) -> Report {
    let (one, many, count) = (echo_home(), echo_home(), options.size(50, 5));
    let mut languages = Vec::new();
    for number in 1..count {
        // A custom section makes each copy a component of its own.
        let copy = many.join(format!("echo-{number}.wasm"));
        std::fs::write(&copy, [std::fs::read(fixture("echo")).unwrap(), vec![0, 3, 1, b'n', number as u8]].concat())
            .unwrap();
        let template = options.templates.get(number - 1);
        let name =
            template.map_or(format!("p{number}"), |file| file.file_stem().unwrap().to_str().unwrap().replace('-', "_"));
        many.pawl(&["plugin", "add", template.unwrap_or(&copy).to_str().unwrap(), "--name", &name, "--yes"]).ok();
        languages.extend(template.map(|_| name));
    }
    let homes = [(format!("{count} plugins"), (many, languages)), ("1 plugin".into(), (one, Vec::new()))];
    Report::of(options, &homes, |(home, languages)| {
        let mut figures = vec![(
            "Warm start to `tools/list` (ms)".into(),
            warm_start(options, &Server::pawl(home, "bench_echo", "name")),
        )];
        figures.push(timed("`pawl call`", options.size(7, 1), || {
            home.call("bench_echo", json!({"name": "hello"})).is("ok")
        }));
        let client = home.client();
        for name in languages {
            let list = || client.call(&format!("{name}_list"), json!({})).is("ok");
            figures.extend([
                timed(format!("`{name}`: the first read"), 1, list),
                timed(format!("`{name}`: a read"), 201, list),
            ]);
        }
        figures
    })
}
