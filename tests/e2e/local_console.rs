//! The console that a new home serves on `localhost`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};

use crate::support::{Client, ConsoleSession, EntryPoint, Home, Plan, poll};

/// The port that a plan's link names, if it has a link.
fn linked_port(client: &impl EntryPoint, plan: &Plan) -> Option<u16> {
    let link = client.status(plan)["approval"]["url"].as_str()?.to_owned();
    let port = link.strip_prefix("http://localhost:").and_then(|it| it.strip_suffix(&format!("/plans/{}", plan.id)));
    Some(port.unwrap_or_else(|| panic!("{link} is not on localhost")).parse().unwrap())
}

/// The loopback addresses that this machine has.
fn loopbacks() -> Vec<IpAddr> {
    let both = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
    both.into_iter().filter(|ip| TcpListener::bind((*ip, 0)).is_ok()).collect()
}

/// Asserts that the plan's link leads to this home's console, whichever address `localhost` resolves to.
#[track_caller]
fn working_port(home: &Home, client: &Client, plan: &Plan) -> u16 {
    let port = poll("the plan has a link", || linked_port(client, plan));
    for ip in loopbacks() {
        ConsoleSession::sign_in(SocketAddr::new(ip, port), &home.admin).get(&format!("/plans/{}", plan.id)).is(200);
    }
    port
}

#[test]
fn each_home_has_a_console_of_its_own_from_its_first_request() {
    let homes = [Home::new(), Home::new()];
    let clients = homes.each_ref().map(Home::client);
    let ports = [0, 1].map(|n| {
        let plan = homes[n].requested_removal(&clients[n], "KEY");
        assert_eq!(linked_port(&clients[n], &plan), Some(working_port(&homes[n], &clients[n], &plan)));
        linked_port(&homes[n], &plan)
    });
    assert_ne!(ports[0], ports[1]);
}

#[test]
fn servers_of_one_home_share_a_console_and_one_takes_it_over_on_the_same_port() {
    let home = Home::new();
    let (first, second) = (home.client(), home.client());
    let plan = home.requested_removal(&second, "KEY");
    let port = working_port(&home, &first, &plan);
    assert_eq!(linked_port(&second, &plan), Some(port));
    first.kill();
    assert_eq!(working_port(&home, &second, &plan), port);
}

#[test]
fn a_port_that_another_program_holds_on_either_address_is_never_linked_to() {
    let home = Home::new();
    let plan = home.requested_removal(&home, "KEY");
    let usual = working_port(&home, &home.client(), &plan);
    for ip in loopbacks() {
        let _other = poll("the port is free", || TcpListener::bind((ip, usual)).ok());
        assert_eq!(linked_port(&home, &plan), None);
        assert_ne!(working_port(&home, &home.client(), &plan), usual);
    }
}

#[test]
fn a_server_over_http_is_linked_to_once_the_console_beside_stdio_has_gone() {
    let home = Home::new();
    let client = home.client();
    let (plan, server) = (home.requested_removal(&client, "KEY"), home.server());
    assert!(client.close().success());
    let link = poll("the plan has a link", || home.status(&plan)["approval"].get("url").cloned());
    assert_eq!(link, format!("{}/plans/{}", server.url(), plan.id));
}

#[test]
fn a_home_that_is_served_at_a_url_gets_no_second_console() {
    let home = Home::new();
    home.append_config("[http]\nurl = 'https://pawl.example'");
    let client = home.client();
    assert_eq!(linked_port(&client, &home.requested_removal(&client, "KEY")), None);
}
