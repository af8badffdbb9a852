//! Calls that wait for a decision.

use std::time::Duration;

use crate::Options;
use crate::gated::Pawl;
use crate::report::{Report, memory_mib, milliseconds, p50, timed};
use crate::support::{Home, fixture};

pub fn measure(options: &Options) -> Report {
    let waiting_calls = options.size(5000, 20);
    Report::alone(options, || {
        let home = Home::new();
        home.prepend_config("open_requests = 10000");
        home.set_lifetime("wait", "10m");
        home.add_plugin("bench", &fixture("echo"), "");
        let pawl = Pawl::on(home, 2);
        let wait = |name: &str| {
            pawl.home.put_secret(name);
            let mut agent = pawl.agent(0);
            let (plan, confirming) = agent.request(name);
            agent.send_call("secrets_remove", &confirming);
            (plan, agent)
        };
        let mut names = (0..).map(|number| format!("KEY_{number}"));
        let mut decision = |approver: usize| {
            p50(options.size(21, 1), || {
                let ((plan, mut agent), mut approver) = (wait(&names.next().unwrap()), pawl.approver(approver));
                std::thread::sleep(Duration::from_millis(fastrand::u64(20..40)));
                milliseconds(|| (approver.approve(&plan), agent.expect(r#""status":"approved""#)))
            })
        };
        let mut figures = vec![
            ("A decision reaches its call (ms)".into(), decision(1)),
            ("From another process (ms)".into(), decision(0)),
        ];

        // Each has a new connection, since the server closes one that is idle while the calls are made.
        let read = |what| {
            let mut reader = pawl.agent(0);
            timed(what, options.size(3000, 5), || reader.call("bench_echo", r#"{"name":"hello"}"#, "ok"))
        };
        let resident = || memory_mib(pawl.servers[0].pid(), "VmRSS").unwrap();
        let (alone, before) = (read("A read over HTTP".to_owned()), resident());
        let _waiting: Vec<_> = (0..waiting_calls).map(|number| wait(&format!("WAITING_{number}"))).collect();
        let beside = read(format!("The same beside {waiting_calls} waiting calls"));
        let slowdown = ("Slowdown".into(), beside.1 / alone.1);
        figures.extend([alone, beside, slowdown, ("Memory that they add (MiB)".into(), resident() - before)]);
        figures
    })
}
