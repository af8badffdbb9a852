//! Desktop notifications, as stand-ins for the desktop's programs see them.

use std::fs;

use serde_json::json;

use crate::support::{Agent, Client, Desktop, EntryPoint, Home, Revision, Server, assert_mentions, eventually};

const NOTIFY: &str = "notify-send";

fn notifying_home() -> Home {
    let home = Home::new();
    home.replace_in_config("notify = false", "");
    home
}

fn client(home: &Home, desktop: &Desktop) -> Client {
    Client::over_pipes(desktop.command(home, &["serve"]), Revision::November2025)
}

/// Makes a request and waits for its notification, by when those of earlier requests have been raised.
fn await_next(home: &Home, desktop: &Desktop) {
    desktop.await_run(NOTIFY, &home.requested_removal(home, "LAST").id);
}

#[test]
fn a_request_raises_one_notification_and_a_click_opens_its_page() {
    let (home, desktop) = (notifying_home(), Desktop::new());
    desktop.script(NOTIFY, r#"[ "$DBUS_SESSION_BUS_ADDRESS" = "unix:path=$XDG_RUNTIME_DIR/bus" ] && echo default"#);
    desktop.script("systemctl", "echo WAYLAND_DISPLAY=wayland-7; echo OTHER=1");
    desktop.script("xdg-open", r#"echo "$WAYLAND_DISPLAY$OTHER" >"$XDG_RUNTIME_DIR/display""#);
    let clients = [(); 3].map(|()| client(&home, &desktop));
    home.planned_removal(&clients[1], "ONLY_PLANNED");
    let plan = home.requested_removal(&clients[1], "KEY");
    let link = clients[1].status(&plan)["approval"]["url"].as_str().unwrap().to_owned();

    assert_eq!(desktop.await_run("xdg-open", &plan.id), [link.as_str()]);
    let display = desktop.path().join("display");
    eventually("the browser has a display", || fs::read_to_string(&display).is_ok_and(|it| it == "wayland-7\n"));
    await_next(&home, &desktop);
    let [raised, _] = desktop.runs(NOTIFY).try_into().unwrap();
    assert_mentions(&raised.join(" "), &["local", "KEY", "high", &link]);
    assert!(!raised.concat().contains(&plan.token));
    clients[1].status(&plan).is("awaiting_approval");
}

#[test]
fn an_agents_text_is_only_in_the_title_where_desktops_look_for_no_markup() {
    let (home, desktop) = (notifying_home(), Desktop::new());
    let client = client(&home, &desktop);
    let plan = home.requested_removal(&client, "<b>$(id)\u{202e}www.evil.example");
    let [.., end_of_options, title, body] = &desktop.await_run(NOTIFY, &plan.id)[..] else { panic!("too few") };
    assert_eq!(end_of_options, "--");
    assert!(title.contains("<b>$(id)") && !title.contains('\u{202e}'), "{title}");
    assert!(!body.contains(['<', '$', '\\']) && !body.contains("evil"), "{body}");
}

#[test]
fn a_client_that_was_offered_the_link_causes_none() {
    let (home, desktop) = (notifying_home(), Desktop::new());
    let server = Server::start(desktop.command(&home, &["serve", "--http", "127.0.0.1:0"]));
    let (token, opens_links) = (home.add_user("bot", "agent"), json!({"elicitation": {"url": {}}}));
    let agent = Agent::with_capabilities(server.address, &token, Revision::November2025, opens_links);
    home.requested_removal(&agent, "OFFERED");
    await_next(&home, &desktop);
    assert_eq!(desktop.runs(NOTIFY).len(), 1);
}

#[test]
fn the_key_turns_them_off_and_without_a_desktop_nothing_is_run() {
    let (off, headless, on, desktop) = (Home::new(), notifying_home(), notifying_home(), Desktop::new());
    let no_bus = Desktop::new();
    fs::remove_file(no_bus.path().join("bus")).unwrap();
    let clients = [client(&off, &desktop), client(&headless, &no_bus), client(&on, &desktop)];
    off.requested_removal(&clients[0], "KEY");
    headless.requested_removal(&clients[1], "KEY");
    await_next(&on, &desktop);
    assert_eq!((desktop.runs(NOTIFY).len(), no_bus.runs(NOTIFY).len()), (1, 0));
    assert!(clients[1].close().success() && !clients[1].stderr().contains("WARN"), "{}", clients[1].stderr());
}

#[test]
fn an_older_program_is_run_again_without_the_action() {
    let (home, desktop) = (notifying_home(), Desktop::new());
    desktop.script(NOTIFY, r#"case "$*" in *--action*) exit 1;; esac"#);
    let client = client(&home, &desktop);
    let plan = home.requested_removal(&client, "KEY");
    eventually("it is run again", || desktop.runs(NOTIFY).len() == 2);
    let again = desktop.runs(NOTIFY).remove(1).concat();
    assert!(again.contains(&plan.id) && !again.contains("--action"), "{again}");
    assert!(desktop.runs("xdg-open").is_empty());
}

#[test]
fn the_program_that_waits_for_a_click_ends_once_the_plan_is_decided() {
    let (home, desktop) = (notifying_home(), Desktop::new());
    desktop.script(NOTIFY, r#"cd "$XDG_RUNTIME_DIR"; ln -s /proc/$$ process; exec sleep 300"#);
    let client = client(&home, &desktop);
    let (plan, program) = (home.requested_removal(&client, "KEY"), desktop.path().join("process/exe"));
    eventually("the program waits", || program.exists());
    home.approve(&plan).ok();
    eventually("the program ends", || !program.exists());
}
